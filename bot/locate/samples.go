package locate

import (
	"context"
	"path"
	"slices"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// A sample sees to it that a header is compiled, even if no source uses what changed.
type sample struct {
	*plan.Want
	header string
	// of is set for the sample of a changed header itself.
	of *header
	// dirs is how many directories should have an object that reads it.
	dirs int
	// inAssembly means that only an assembly source will do. Otherwise C is preferred.
	inAssembly bool
	// earlier means that it is the earlier tree that must read it.
	earlier bool
	// cause is set for a header that has a name of a changed one. Its sample is worth taking only once all users
	// of that are compiled.
	cause *header
}

// needsCause reports whether only a source that includes both headers will do. Most include one whose includers are
// too many to list, and the readers of a generated one are not known.
func (s *sample) needsCause() bool {
	return s.cause != nil && !s.cause.reach.Partial && !s.cause.isGenerated()
}

// sampleSize returns the number of directories. Something purely added needs few, and a comment one.
func (h *header) sampleSize() int {
	switch {
	case len(h.change.Old) > 0:
		return 4
	case len(h.change.New) > 0:
		return 2
	}
	return 1
}

func (hs *Headers) addSample(s *sample, causes []string) {
	search := hs.locator.search
	h := &header{causes: causes}
	s.Want = hs.newWant(h, plan.Includers, "")
	s.Gradual = true
	if s.of == nil {
		s.Limit = plan.Users
	}
	s.Stages = append(s.Stages, func(context.Context) error {
		h.reach = search.Includes.ReachOf(s.header)
		includers := search.Includes.Includers(s.header).Sources
		if s.needsCause() {
			includers = slices.DeleteFunc(slices.Clone(s.cause.includers.Sources), func(source string) bool { return !search.Includes.Sees(source, h.reach) })
			h.reach = s.cause.reach // these are its includers, so it decides which need a -I
		}
		s.Sources = slices.DeleteFunc(slices.Clone(includers), func(source string) bool { return !csource.IsAssembly(source) })
		if !s.inAssembly {
			inC := slices.DeleteFunc(includers, csource.IsAssembly)
			sure := slices.IndexFunc(inC, h.reach.NeedsFlag)
			if sure < 0 {
				sure = len(inC)
			}
			s.Sources = slices.Concat(plan.Spread(inC[:sure]), s.Sources, inC[sure:])
		}
		return nil
	})
	hs.samples = append(hs.samples, s)
}

// ReadBefore has a header read in the earlier tree, to see whether it had a warning there.
func (hs *Headers) ReadBefore(name string) {
	if !slices.ContainsFunc(hs.samples, func(s *sample) bool { return s.header == name && s.earlier }) {
		hs.addSample(&sample{header: name, dirs: 1, earlier: true}, nil)
	}
}

// mostInVain bounds the includers that are compiled for a sample and do not read its header, as their #include is inactive.
const mostInVain = 6

// Unread returns the wants of the headers that too few objects have read so far.
func (hs *Headers) Unread(ctx context.Context, before, after *kbuild.Results) ([]*plan.Want, error) {
	var open []*plan.Want
	for _, s := range hs.samples {
		results := after
		if s.earlier {
			results = before
		}
		readers := s.readers(before, results)
		dirs := map[string]bool{}
		for _, u := range readers {
			dirs[path.Dir(u.Source)] = true
		}
		// A header that nothing has read is a gap, where a limit is the cause.
		switch {
		case len(readers) > 0 || s.inAssembly:
			s.Relation = ""
		case s.needsCause():
			s.Relation = "may include it together with " + s.header
		case results.CountReaders(s.header) == 0:
			s.Relation = "include " + s.header
		default:
			s.Relation = ""
		}
		if len(readers) > 0 && s.of != nil && !s.inAssembly {
			if err := hs.checkAlone(ctx, s.of, readers[0]); err != nil {
				return nil, err
			}
		}
		enough := len(dirs) >= s.dirs || len(readers) > 0 && len(s.Objects) >= s.dirs
		givenUp := len(s.Objects) >= mostInVain && s.of != nil
		if !enough && !givenUp && (s.cause == nil || s.cause.users.Complete()) {
			s.AtOnce = max(0, s.dirs-max(len(dirs), len(s.Objects)))
			open = append(open, s.Want)
		}
	}
	return append(open, hs.leaning...), nil
}

// readers returns the units in the sample's language that have read its header, or that were chosen for it and
// have stopped compiling.
func (s *sample) readers(before, after *kbuild.Results) []*kbuild.Unit {
	outputs := slices.Clone(after.Readers(s.header))
	if s.needsCause() {
		outputs = slices.DeleteFunc(outputs, func(out *kbuild.Output) bool { return !slices.Contains(after.Readers(s.cause.name), out) })
	}
	objects := s.Objects
	if s.of != nil && s.of.users != nil {
		objects = slices.Concat(objects, s.of.namers.Objects, s.of.users.Objects)
	}
	for _, object := range objects {
		if after.Failed(object) && !before.Failed(object) {
			outputs = append(outputs, after.Output(object))
		}
	}
	var units []*kbuild.Unit
	for _, out := range outputs {
		if csource.IsAssembly(out.Unit.Source) == s.inAssembly {
			units = append(units, out.Unit)
		}
	}
	return units
}

// checkAlone finds out whether a changed declaration leans on something that the header does not include.
// Whether it compiles then depends on the includer, so all of them are wanted.
func (hs *Headers) checkAlone(ctx context.Context, h *header, reader *kbuild.Unit) error {
	if !h.checkAlone || !h.namers.Complete() || !h.users.Complete() {
		return nil
	}
	h.checkAlone = false
	leans, err := hs.locator.leansOnIncluder(ctx, h.name, reader)
	if leans {
		w := hs.newWant(h, plan.Users, "include it")
		w.Sources = plan.Spread(h.includers.Sources)
		w.Partial = h.includers.Partial
		hs.leaning = append(hs.leaning, w)
	}
	return err
}

// leansOnIncluder reports whether the header, compiled alone, has errors that it did not have before.
func (l *Locator) leansOnIncluder(ctx context.Context, header string, u *kbuild.Unit) (bool, error) {
	if u.Generated() {
		return true, nil // there is no command to compile it with
	}
	now, err := kbuild.ProbeOf(l.after).CompileAlone(ctx, u, header)
	if err != nil || now == "" {
		return false, err
	}
	old, err := kbuild.ProbeOf(l.before).CompileAlone(ctx, u, header)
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

// A Sample says how many of a changed header's includers were compiled, where that is not all of them.
type Sample struct {
	File     string `json:"file"`
	Compiled int    `json:"compiled"`
	// Includers counts the sources that may include it. More means that there are others, too many to list.
	Includers int  `json:"includers"`
	More      bool `json:"more,omitempty"`
}

// Samples returns those of the headers of which some includer has not had a turn.
func (hs *Headers) Samples(after *kbuild.Results, hadTurn func(source string) bool) []Sample {
	var all []Sample
	for _, h := range hs.changed {
		left := slices.DeleteFunc(slices.Clone(h.includers.Sources), hadTurn)
		compiled := after.CountReaders(h.name)
		if !h.isGenerated() && compiled > 0 && (len(left) > 0 || h.includers.Partial) {
			all = append(all, Sample{h.name, compiled, compiled + len(left), h.includers.Partial})
		}
	}
	return all
}
