package reach

import (
	"context"
	"regexp"
	"slices"

	"kvet/bot/git"
	"kvet/bot/targets/kconfig"
	"kvet/rules"
)

// A Fault is a finding in a small configuration.
type Fault struct {
	*rules.Finding
	// Tree has it, and DotConfig is what Kconfig has made of the configuration there.
	Tree      git.Tree
	DotConfig string
	// Source is that of its object, if it has one.
	Source   string
	InModule bool
}

// An inquest looks for the settings behind one fault.
type inquest struct {
	Fault
	*translation
	old, model *kconfig.Model
	settled    *kconfig.Config
	risks      []*risk
}

// Explain gives a finding the few settings that it turns on. Where a line in Kconfig may repair it, it proposes that.
// The base is the tree before the change.
func (f *Finder) Explain(ctx context.Context, small *Small, base git.Tree, fault Fault) error {
	arch := small.arch
	s, err := f.source(ctx, fault.Tree, arch, fault.Source)
	if err != nil {
		return err
	}
	q := inquest{Fault: fault, old: f.model(base, arch.MakeName(), arch.Dir), model: f.model(fault.Tree, arch.MakeName(), arch.Dir)}
	q.settled = q.model.Settled(kconfig.ReadValues(fault.DotConfig))
	q.risks = small.risksOf(fault.Source)
	if fault.Scope() == rules.KconfigScope {
		q.explainUnmet()
	} else if fault.Source != "" {
		q.translation = s.translation(fault.Source, nil)
		q.explainObject()
	}
	return nil
}

func (q *inquest) value(symbol string) kconfig.Tristate {
	return q.settled.Value(kconfig.Symbol(symbol))
}

func (q *inquest) setSettings(symbols []string) {
	const most = 3
	for _, symbol := range symbols {
		setting := "CONFIG_" + symbol + "=" + q.value(symbol).String()
		if _, defined := q.model.Definition(symbol); defined && len(q.Settings) < most && !slices.Contains(q.Settings, setting) {
			q.Settings = append(q.Settings, setting)
		}
	}
}

// lacking returns those of a condition's symbols that are not enough for the object.
func (q *inquest) lacking(e *kconfig.Expr) []string {
	return slices.DeleteFunc(e.Symbols(), func(symbol string) bool {
		return q.value(symbol) == kconfig.Y || q.value(symbol) == kconfig.M && q.InModule
	})
}

// explainUnmet is for a select that goes past a dependency.
func (q *inquest) explainUnmet() {
	selector, isSelect := q.model.Definition(q.Symbol)
	target, defined := q.model.Definition(q.Target)
	if !isSelect || !defined {
		return
	}
	for _, term := range target.Depends.Terms() {
		if q.settled.Value(term) >= q.value(q.Target) || term.TooLarge() {
			continue
		}
		q.setSettings(append([]string{q.Symbol}, term.Symbols()...))
		statement := "depends on " + term.String()
		isConditional := func(s kconfig.Select) bool { return s.Name == q.Target && !s.If.Always() }
		if slices.ContainsFunc(selector.Selects, isConditional) && q.settled.Value(term) == kconfig.M {
			statement = "depends on " + kconfig.Or(term, kconfig.Not(term)).String()
		}
		q.propose(selector, statement)
		return
	}
}

func (q *inquest) propose(entry kconfig.Definition, statement string) {
	q.Repair = rules.AddDependency
	q.Dependency = rules.Dependency{File: entry.File, Entry: entry.Name, Statement: statement}
}

var quotedName = regexp.MustCompile(`'(\w+)'`)

// explainObject goes by the name that the object misses, and else by the risks for which it was built.
func (q *inquest) explainObject() {
	var lacking []string
	if q.Undefined() {
		callee, _ := q.providers(q.Target)
		lacking = q.lacking(callee.builtIn)
		slices.Reverse(lacking) // so that the callee's own comes before those of its directories
	} else {
		for _, m := range quotedName.FindAllStringSubmatch(q.Message, -1) {
			lacking = append(lacking, q.lackingFor(m[1])...)
		}
	}
	var named []string
	for _, r := range q.risks {
		if r.about != nil && (r.lacksDependency || len(lacking) == 0) {
			named = append(named, r.about.Symbols()...)
		}
	}
	// What the change is about comes first, where the fault agrees.
	agreed := slices.DeleteFunc(slices.Clone(named), func(symbol string) bool { return !slices.Contains(lacking, symbol) })
	if len(lacking) == 0 {
		agreed = named
	}
	symbols := slices.Concat(agreed, lacking)
	q.setSettings(symbols)
	n := slices.IndexFunc(q.risks, func(r *risk) bool { return r.lacksDependency })
	if n >= 0 && len(q.Settings) > 0 && q.value(symbols[0]) != kconfig.Y && (q.Undefined() || q.IsCompileError()) {
		q.proposeDependency(q.risks[n].entry, symbols[0])
	}
}

// lackingFor returns the symbols without which the source, or the headers, have no use of a name.
func (q *inquest) lackingFor(name string) []string {
	var symbols []string
	for _, file := range append(q.headersNaming(name), q.main) {
		for _, line := range q.cFile(file).oneForEachBranch(q.words(file)[name]) {
			if active := q.active(place{file, line}).yes; !q.settled.Holds(active) {
				symbols = append(symbols, q.lacking(active)...)
			}
		}
	}
	return symbols
}

// proposeDependency offers lines for the entry that has lost one, or else for that of the object.
func (q *inquest) proposeDependency(entry, lacking string) {
	if own := q.built.builtIn.Symbols(); entry == "" && len(own) > 0 {
		entry = own[len(own)-1]
	}
	user, isUser := q.model.Definition(entry)
	needed, isNeeded := q.model.Definition(lacking)
	if !isUser || !isNeeded {
		return
	}
	old, _ := q.old.Definition(entry)
	wasSelected := slices.ContainsFunc(old.Selects, func(s kconfig.Select) bool { return s.Name == lacking })
	// A symbol with no prompt is a library, or else says what the machine has, as HAS_IOPORT does.
	wasDependency := old.Name != "" && slices.Contains(kconfig.And(dependencies(old)...).Symbols(), lacking)
	isLibrary := !needed.HasPrompt && q.Undefined() && !wasDependency
	switch {
	case wasSelected || isLibrary:
		q.propose(user, "select "+lacking)
	case q.value(lacking) == kconfig.M && !q.stubbed(q.Target, false).Never():
		q.propose(user, "depends on "+lacking+" || !"+lacking)
	default:
		q.propose(user, "depends on "+lacking)
	}
}
