package reach

import (
	"maps"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// withoutDeadCode returns the conditions for a source to keep the code that it has in the default target. The compiler
// drops what follows a stub that returns an error, what is under a test that is always false, and a static that only
// pm_ptr() or the like is given. An undefined symbol goes with it.
func (p *riskPlanner) withoutDeadCode(s *source, file string) []*kconfig.Expr {
	items := csource.Items(s.tree.Read(file))
	var conditions []*kconfig.Expr
	for _, name := range slices.Sorted(maps.Keys(s.words(file))) {
		if symbol, ok := strings.CutPrefix(name, "CONFIG_"); ok {
			conditions = append(conditions, kconfig.Enabled(symbol))
		} else {
			conditions = append(conditions, kconfig.Not(s.translation(file, nil).stubbed(name, true)))
		}
	}
	saysNo := func(m csource.Mention) bool { return m.SaysNo }
	for _, name := range testedCalls(items) {
		conditions = append(conditions, kconfig.Not(s.translation(file, nil).standsIn(name, saysNo)))
	}
	seen := map[string]bool{}
	for _, macro := range givenStatics(items) {
		conditions = append(conditions, s.translation(file, nil).versionsOf(macro, seen)...)
	}
	var all []*kconfig.Expr
	for _, condition := range conditions {
		if !condition.Always() && !slices.ContainsFunc(all, condition.Equal) && p.holdsByDefault(condition) {
			all = append(all, condition)
		}
	}
	return all
}

// testedCalls returns the functions and macros whose value decides whether other code runs, as in "if (dev_is_pci(dev))".
func testedCalls(items []csource.Item) []string {
	var names []string
	for _, item := range items {
		body := item.Body()
		var calls []string // those whose parentheses are open
		ifs := 0
		for n := 1; n < len(body); n++ {
			switch word := body[n]; {
			case word == "(":
				calls = append(calls, body[n-1])
				if body[n-1] == "if" {
					ifs++
				}
			case word == ")" && len(calls) > 0:
				name := calls[len(calls)-1]
				calls = calls[:len(calls)-1]
				if name == "if" {
					ifs--
				} else if ifs > 0 || n+1 < len(body) && body[n+1] == "?" {
					names = append(names, name)
				}
			}
		}
	}
	return plan.Distinct(names)
}

// givenStatics returns the macros that a source hands one of its static functions or variables, outside any function.
func givenStatics(items []csource.Item) []string {
	var macros []string
	statics := map[string]bool{}
	for _, item := range items {
		body := item.Body()
		brace := slices.Index(body, "{")
		isFunction := brace > 0 && body[brace-1] == ")"
		var calls []string // those whose parentheses are open
		for n := 1; n < len(body) && !isFunction; n++ {
			switch word := body[n]; {
			case word == "(":
				calls = append(calls, body[n-1])
			case word == ")" && len(calls) > 0:
				calls = calls[:len(calls)-1]
			case statics[word]:
				macros = append(macros, calls...)
			}
		}
		if item.Kind == csource.Declaration {
			for _, name := range item.Names {
				statics[name] = true
			}
		}
		// As in "static DEFINE_SIMPLE_DEV_PM_OPS(name, ...)".
		if len(body) > 3 && body[0] == "static" && body[2] == "(" {
			statics[body[3]] = true
		}
	}
	return macros
}

// versionsOf returns the conditions that choose what a macro expands to, also in the macros that it calls.
func (t *translation) versionsOf(macro string, seen map[string]bool) []*kconfig.Expr {
	const mostMacros = 200
	if seen[macro] || len(seen) >= mostMacros {
		return nil
	}
	seen[macro] = true
	var all []*kconfig.Expr
	end := place{t.main, len(t.cFile(t.main).lines) + 1}
	for _, d := range (macrosAt{t, end}).definitions(macro) {
		all = append(all, d.active.yes)
		for n, word := range d.body {
			if symbol, ok := strings.CutPrefix(word, "CONFIG_"); ok {
				all = append(all, kconfig.Enabled(symbol))
			} else if word == "(" && n > 0 {
				all = append(all, t.versionsOf(d.body[n-1], seen)...)
			}
		}
	}
	return all
}
