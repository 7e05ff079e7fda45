package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
	"kvet/config"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// A longer list would make every running bot say more after an upgrade.
func TestTheRulesThatAreMailedByDefault(t *testing.T) {
	mailed, _ := build(t, settings(entry("TRACING", Public))).Subsystems[0].RuleNames()
	slices.Sort(mailed)
	lab.Equal(t, "rules", strings.Join(mailed, " "), "archack archcc build endbr ptregs sls tailcall thunk trampoline")
}

func TestOtherRulesAreTakenByNameOrWithAll(t *testing.T) {
	old := &rules.Rule{Name: "old", MailedByDefault: true}
	added := &rules.Rule{Name: "added"}
	for _, c := range []struct {
		rules []config.Word
		want  []bool
	}{
		{nil, []bool{true, false}},
		{[]config.Word{"default"}, []bool{true, false}},
		{[]config.Word{"added"}, []bool{false, true}},
		{[]config.Word{"default", "added"}, []bool{true, true}},
		{[]config.Word{"all"}, []bool{true, true}},
	} {
		s := Subsystem{Subsystem: config.Subsystem{Rules: c.rules}}
		lab.Equal(t, fmt.Sprint(c.rules), []bool{s.Wants(old), s.Wants(added)}, c.want)
	}
}

func TestRulesChosenByMail(t *testing.T) {
	all := []config.Word{"all"}
	p := build(t, settings(entry("arm64 port", Public)),
		Choice{Entry: "ARM64 PORT", Rules: all}, Choice{Entry: "RISC-V PORT", Rules: all},
		Choice{Entry: "TRACING", Rules: all}, Choice{Entry: "TRACING", Mode: Private})
	var got []string
	for _, s := range p.Subsystems {
		got = append(got, fmt.Sprint(s.Name, " ", s.Mode, " ", s.Rules))
	}
	lab.Equal(t, "subsystems", got, []string{"arm64 port public [all]", "TRACING private [all]"})
}

var titles = maintainers.Parse("KERNEL\nF:\ta\n\nKERNEL BUILD\nF:\tb\n\nX86 (32-BIT, 64-BIT)\nF:\tc\n", "")

func TestParseRules(t *testing.T) {
	for line, want := range map[string]string{
		"kernel ALL":                       "KERNEL [all]",
		"KERNEL BUILD sls":                 "KERNEL BUILD [sls]",
		`"KERNEL" build sls`:               "KERNEL [build sls]",
		"X86 (32-BIT, 64-BIT): sls,endbr.": "X86 (32-BIT, 64-BIT) [sls endbr]",
		`KERNEL ["default", "sls"]`:        "KERNEL [default sls]",
		"KERNEL BUILD":                     "name the rules",
		"KERNEL endbar":                    `no rule "endbar"`,
		"all":                              "no such entry",
		"":                                 "no such entry",
	} {
		entry, names, err := ParseRules(Commands("#kvet rules " + line)[0].Argument, titles)
		if err != nil {
			lab.Fails(t, err, want)
			continue
		}
		lab.Equal(t, line, fmt.Sprint(entry.Name, " ", names), want)
	}
}

func TestRulesSurviveAnySeparator(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := rapid.SliceOfN(rapid.SampledFrom([]string{"all", "default", "sls", "build"}), 1, 5).Draw(r, "rules")
		separator := rapid.SampledFrom([]string{" ", ",", ", ", "\t", `", "`}).Draw(r, "separator")
		_, got, err := ParseRules("kernel build "+strings.ToUpper(strings.Join(want, separator)), titles)
		if err != nil || !slices.Equal(got, want) {
			r.Fatalf("got %v and %v, want %v", got, err, want)
		}
	})
}

func FuzzParseRules(f *testing.F) {
	f.Add(`"KERNEL BUILD": default, sls`)
	f.Fuzz(func(t *testing.T, argument string) {
		entry, names, err := ParseRules(argument, titles)
		if err == nil && (entry == nil || len(strings.Fields(strings.Join(names, " "))) != len(names)) {
			t.Errorf("%v and %q cannot be stored", entry, names)
		}
	})
}
