package targets

import (
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

func TestASymbolThatLdAndModpostBothMissIsOneFault(t *testing.T) {
	missing := func(symbol, user, message, variant string) []rules.Finding {
		return []rules.Finding{{
			Rule: "link", Kind: "undefined reference", Severity: rules.Error, Object: "drivers/user.o",
			Symbol: user, Target: symbol, Message: message, Variant: variant,
		}}
	}
	byLd := missing("lib_call", "probe", "undefined reference to `lib_call'", "x86-64+allnoconfig+CONFIG_USER=y")
	byModpost := func(symbol, variant string) []rules.Finding { return missing(symbol, "", "symbol undefined!", variant) }

	lab.Equal(t, "in two small configurations", merge(byLd, byModpost("lib_call", "x86-64+allnoconfig+CONFIG_USER=m")), byLd)
	lab.Equal(t, "after allmodconfig, whose link takes hours", merge(byModpost("lib_call", "x86-64+CONFIG_LIB=n"), byLd), byLd)
	lab.Equal(t, "with another symbol", len(merge(byLd, byModpost("bus_call", "x86-64+allnoconfig+CONFIG_USER=m"))), 2)
}
