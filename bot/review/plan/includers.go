package plan

import (
	"context"
	"math"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// A sample sees to it that a header is compiled at all, even if no source uses what changed.
type sample struct {
	header string
	// request holds the includers that have not been tried, once there has been a need to look for them.
	request
	looked bool
	tried  []string // objects
	budget *budget
	// inAssembly means that only an assembly source will do. Otherwise C is preferred.
	inAssembly bool
	// checkAlone means that the change may compile in one includer and not in another.
	checkAlone bool
}

// mostTried bounds the includers that are compiled in vain, because their #include is inactive.
const mostTried = 6

// AddIncluders chooses one more includer of each header that no object has read yet.
func (p *Planner) AddIncluders(ctx context.Context, before, after *kbuild.Results) error {
	var unfinished []*sample
	for _, s := range p.samples {
		if witness := p.witness(s, before, after); witness != nil {
			if err := p.checkAlone(ctx, s, witness); err != nil {
				return err
			}
			continue
		}
		added, err := p.addIncluder(ctx, s)
		if err != nil {
			return err
		}
		if added {
			unfinished = append(unfinished, s)
		} else if !s.inAssembly && after.CountReaders(s.header) == 0 {
			p.reportUnread(s)
		}
	}
	p.samples = unfinished
	return nil
}

// witness returns a unit after which the sample needs no more: one in its language that read the header,
// or that was chosen for it and has stopped compiling.
func (p *Planner) witness(s *sample, before, after *kbuild.Results) *kbuild.Unit {
	candidates := slices.Clone(after.Readers(s.header))
	for _, object := range slices.Concat(p.chosenFor[s.header], s.tried) {
		if after.Failed(object) && !before.Failed(object) {
			candidates = append(candidates, after.Output(object))
		}
	}
	for _, out := range candidates {
		if csource.IsAssembly(out.Unit.Source) == s.inAssembly {
			return out.Unit
		}
	}
	return nil
}

// addIncluder reports false if there is none left to try.
func (p *Planner) addIncluder(ctx context.Context, s *sample) (bool, error) {
	if len(s.tried) >= mostTried || s.budget.spent() {
		return false, nil
	}
	if !s.looked {
		s.looked = true
		s.Answer = p.includersOf(s.header)
		isC := func(source string) bool { return !csource.IsAssembly(source) }
		inC := slices.DeleteFunc(slices.Clone(s.Sources), csource.IsAssembly)
		s.Sources = slices.DeleteFunc(s.Sources, isC)
		if !s.inAssembly {
			s.Sources = append(inC, s.Sources...)
		}
	}
	for len(s.Sources) > 0 && !s.budget.spent() {
		units, err := p.serveOne(ctx, &s.request, s.budget)
		if err != nil {
			return false, err
		}
		// An object that is compiled already has shown that it does not read the header.
		for _, u := range units {
			if slices.Contains(p.pending, ChoiceOf(u)) {
				s.tried = append(s.tried, u.Object)
				return true, nil
			}
		}
	}
	return false, nil
}

// reportUnread notes a header that a limit kept from being compiled. Of a changed one that simply has no
// includer in this configuration, the evidence says so.
func (p *Planner) reportUnread(s *sample) {
	switch {
	case s.relation != "":
		s.Partial = s.Partial || !s.looked
		p.reportLeftOut(&s.request, p.whyLeftOut())
	case s.budget.spent() && !p.fellShort(s.header):
		p.skip(s.header)
	}
}

func (p *Planner) fellShort(file string) bool {
	return slices.ContainsFunc(p.shortfalls, func(s Shortfall) bool { return s.File == file })
}

// checkAlone finds out whether a changed declaration leans on something that the header does not include.
// Whether it compiles then depends on the includer, so all of them are chosen.
func (p *Planner) checkAlone(ctx context.Context, s *sample, reader *kbuild.Unit) error {
	if !s.checkAlone || p.fellShort(s.header) {
		return nil
	}
	leans, err := p.leansOnIncluder(ctx, s.header, reader)
	if err != nil || !leans {
		return err
	}
	all := &request{Answer: p.includersOf(s.header), changed: s.changed, relation: "include it"}
	if err := p.serve(ctx, []*request{all}, &p.users, math.MaxInt); err != nil {
		return err
	}
	p.reportLeftOut(all, p.whyLeftOut())
	return nil
}

// leansOnIncluder reports whether the header, compiled alone, has errors that it did not have before.
func (p *Planner) leansOnIncluder(ctx context.Context, header string, u *kbuild.Unit) (bool, error) {
	if u.Generated() {
		return true, nil // there is no command to compile it with
	}
	now, err := p.after.CompileAlone(ctx, u, header)
	if err != nil || now == "" {
		return false, err
	}
	old, err := p.before.CompileAlone(ctx, u, header)
	if err != nil {
		return false, err
	}
	return old == "" || !slices.Equal(errorsIn(old), errorsIn(now)), nil
}

func errorsIn(log string) []string {
	var all []string
	for _, f := range rules.CheckFailure(rules.Failure{Log: log}) {
		all = append(all, f.Kind+f.Detail)
	}
	return all
}
