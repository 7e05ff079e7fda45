package policy

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/config"
	"kvet/rules"
)

func TestJudge(t *testing.T) {
	at := func(name string, mode Mode, trees ...string) config.Subsystem {
		return config.Subsystem{Name: name, Paths: []string{name}, Mode: config.Word(mode), Severity: "error", Trees: trees}
	}
	c := settings(at("open/", Public), at("secret/one.c", Private), at("held/", Moderated), at("trial/", Shadow), at("aloof/", Private, "net"))
	c.Policy.OptedOut = []string{"tired@example.org"}
	c.Policy.NoPublicReplies = []string{"quiet@example.org"}
	p := build(t, c)

	in := func(file, object string) rules.Finding {
		return rules.Finding{ID: "f", Rule: "sls", Severity: rules.Error, Patch: 1, File: file, Object: object}
	}
	open := in("open/a.c", "open/a.o")
	warning, unasked, byTired := open, open, open
	warning.Severity = rules.Warning
	unasked.Rule = "link"
	byTired.Other.Author = "A Person <Tired+x@example.org>"
	posting := func(paths ...string) Posting { return Posting{Paths: paths} }
	series, f := posting("open/a.c"), []string{"f"}
	const next = "linux-next"

	for name, test := range map[string]struct {
		Case
		rules.Finding
		// want is whether the pages show it, and then who gets its mail, or why nobody does.
		want string
	}{
		"a public series":           {Case{Posting: series}, open, "shown: everyone"},
		"the quieter wins":          {Case{Posting: posting("open/a.c", "secret/one.c")}, open, "hidden: only"},
		"shadow":                    {Case{Posting: posting("trial/a.c")}, open, "shown: recorded"},
		"moderated":                 {Case{Posting: posting("held/a.c")}, open, "hidden: held"},
		"approved":                  {Case{Posting: posting("held/a.c"), Approved: true}, open, "shown: held"},
		"once private":              {Case{Posting: series, Withheld: true}, open, "hidden: everyone"},
		"a quiet list":              {Case{Posting: Posting{series.Paths, nil, []string{"Quiet@example.org"}}}, open, "hidden: only"},
		"its author opted out":      {Case{Posting: Posting{series.Paths, []string{"tired@example.org"}, nil}}, open, "hidden: recorded"},
		"invalid":                   {Case{Posting: series, Invalid: f}, open, "shown: marked invalid"},
		"unproven":                  {Case{Posting: series, Unproven: f}, open, "shown: kvet's guess"},
		"a hack":                    {Case{Posting: series, Hacks: []int{1}}, open, "shown: not for merging"},
		"muted":                     {Case{Posting: series, Muted: true}, open, "shown: muted"},
		"another rule":              {Case{Posting: series}, unasked, "shown: has not asked for the rule link"},
		"a day":                     {Case{Tree: next}, open, "shown: everyone"},
		"a day's warning":           {Case{Tree: next}, warning, "shown: only for errors"},
		"nobody's file":             {Case{Tree: next}, in("fs/a.c", "fs/a.o"), "shown: no subsystem"},
		"a private file":            {Case{Tree: next}, in("secret/one.c", "open/a.o"), "hidden: only"},
		"a private object":          {Case{Tree: next}, in("open/a.h", "secret/one.o"), "hidden: only"},
		"private, for other trees":  {Case{Tree: next}, in("open/a.h", "aloof/a.o"), "hidden: only"},
		"once secret":               {Case{Tree: next, Secret: f}, open, "hidden: everyone"},
		"published":                 {Case{Tree: next, Secret: f, Published: f}, in("held/a.c", ""), "shown: held"},
		"gone":                      {Case{Tree: next, Gone: f}, open, "shown: no longer has it"},
		"a commit of who opted out": {Case{Tree: next}, byTired, "hidden: has opted out"},
	} {
		v := p.Judge(test.Case, test.Finding)
		shown, mail, _ := strings.Cut(test.want, ": ")
		lab.Equal(t, name+": hidden", v.Hidden, shown == "hidden")
		lab.Contains(t, name+": "+cmp.Or(v.Unmailed, p.Audience(test.Case, test.Finding).Outcome()), mail)
	}
}

func TestBase(t *testing.T) {
	netNext := []string{"net-next"}
	for name, test := range map[string]struct {
		Base
		sure, nextStandsIn bool
	}{
		"nothing said":              {Base{}, false, true},
		"linux-next is named":       {Base{Tags: []string{"-next"}, Trees: []string{"linux-next"}}, false, true},
		"the stated base":           {Base{Stated: true, OnStated: true, Tags: []string{"iwl-net"}}, true, false},
		"not the stated base":       {Base{Stated: true, Tags: netNext, FreshTag: "net-next"}, false, false},
		"a prerequisite is missing": {Base{Stated: true, OnStated: true, Lacks: true}, false, false},
		"the named tree":            {Base{Tags: []string{"a-list", "net-next"}, Trees: []string{"net-next/main"}, FreshTag: "net-next"}, true, false},
		"with its dependencies":     {Base{Tags: netNext, FreshTag: "net-next", Depends: true}, true, false},
		"without them":              {Base{Tags: netNext, FreshTag: "net-next", Depends: true, Lacks: true}, false, false},
		"a stale tree":              {Base{Tags: netNext}, false, false},
		"two trees":                 {Base{Tags: []string{"net-next", "iwl-next"}, FreshTag: "net-next"}, false, false},
		"the text names another":    {Base{Tags: netNext, Trees: []string{"tip/x86/core"}, FreshTag: "net-next"}, false, false},
		"only a dependency":         {Base{Depends: true}, false, false},
	} {
		lab.Equal(t, name, []bool{test.Sure(), test.NextStandsIn()}, []bool{test.sure, test.nextStandsIn})
	}
}

func TestChecksAreMailedOnlyWhereAsked(t *testing.T) {
	for _, test := range []struct {
		rules, severity, rule, check string
		// want is why it gets no mail.
		want string
	}{
		{"compiler", "warning", "compiler", "", ""},
		{"compiler", "warning", "compiler", rules.Clang, ""},
		{"compiler", "warning", "compiler", rules.ExtraWarnings, "has not asked for W=1"},
		{"all", "warning", "compiler", rules.KernelDoc, "has not asked for W=1"},
		{"default w=1", "warning", "compiler", rules.ExtraWarnings, ""},
		{"default w=1", "error", "compiler", rules.ExtraWarnings, "only for errors"},
		{"default", "warning", "sparse", "sparse", "has not asked for the rule sparse"},
		{"sparse", "error", "sparse", "sparse", "only for errors"},
		{"sparse", "warning", "sparse", "sparse", ""},
	} {
		s := config.Subsystem{Name: "open", Paths: []string{"open/"}, Mode: config.Word(Public), Severity: config.Word(test.severity)}
		for name := range strings.FieldsSeq(test.rules) {
			s.Rules = append(s.Rules, config.Word(name))
		}
		f := rules.Finding{ID: "f", Rule: test.rule, Check: test.check, Severity: rules.Warning, Patch: 1, File: "open/a.c"}
		v := build(t, settings(s)).Judge(Case{Posting: Posting{Paths: []string{f.File}}}, f)
		lab.Equal(t, fmt.Sprint(test), v.Unmailed == "", test.want == "")
		lab.Contains(t, v.Unmailed, test.want)
	}
}
