package targets

import (
	"slices"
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
	ofARM64 := byModpost("lib_call", "arm64+clang")
	lab.Equal(t, "with no setting to name", merge(ofARM64, byLd), ofARM64)
	explained := slices.Clone(byLd)
	explained[0].Settings = []string{"CONFIG_LIB=n"}
	lab.Equal(t, "with one", merge(ofARM64, explained), explained)
	asModule := byModpost("lib_call", "x86-64+allnoconfig+CONFIG_USER=m")
	asModule[0].Settings = explained[0].Settings
	lab.Equal(t, "in the same words", merge(ofARM64, asModule), asModule)
	lab.Equal(t, "after the default target", merge(byModpost("lib_call", ""), explained), byModpost("lib_call", ""))
	lab.Equal(t, "with another symbol", len(merge(byLd, byModpost("bus_call", "x86-64+allnoconfig+CONFIG_USER=m"))), 2)
}
