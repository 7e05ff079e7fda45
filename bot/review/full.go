package review

import (
	"context"
	"slices"

	"kvet/bot/review/csource"
	"kvet/bot/review/kbuild"
	"kvet/rules"
)

// A survey is the little that is kept of each object when every one of a kernel is built.
type survey struct {
	// suspects are the objects that have a finding of their own, or do not compile.
	suspects []nominee
	exposed  map[string][]nominee // by the code label that cannot be pointed at
	taken    map[string][]nominee // by the symbol of another object that they point at
}

// nominateEverything builds both kernels whole, a folder at a time, and then nominates the few objects
// that take part in any finding. The cache keeps each object, so an interrupted run resumes.
func (c *comparison) nominateEverything(ctx context.Context) error {
	for _, d := range []*side{c.before, c.after} {
		s := survey{exposed: map[string][]nominee{}, taken: map[string][]nominee{}}
		root, err := d.kernel.Root(ctx)
		if err != nil {
			return d.attribute(err)
		}
		var units []*kbuild.Unit
		for folders := []*kbuild.Folder{root}; len(folders) > 0; folders = folders[1:] {
			if err := d.kernel.Plan(ctx, folders[0]); err != nil {
				return d.attribute(err)
			}
			units, folders = append(units, folders[0].Units...), append(folders, folders[0].Subdirs...)
		}
		if err := s.build(ctx, d, units); err != nil {
			return err
		}
		c.nominate(s.suspects...)
		for symbol, definers := range s.exposed {
			if referrers := s.taken[symbol]; len(referrers) > 0 {
				c.nominate(slices.Concat(definers, referrers)...)
			}
		}
	}
	slices.SortFunc(c.pending, func(a, b nominee) int {
		return slices.Compare([]string{a.object, a.folder}, []string{b.object, b.folder})
	})
	return nil
}

func (s *survey) build(ctx context.Context, d *side, units []*kbuild.Unit) error {
	progress := d.builder.Progress
	defer func() { d.builder.Progress = progress }()
	const batch = 64
	for done := 0; done < len(units); done += batch {
		d.builder.Progress = func(what string, n, _ int) { progress(what, done+n, len(units)) }
		if err := s.add(ctx, d, units[done:min(len(units), done+batch)]); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) add(ctx context.Context, d *side, units []*kbuild.Unit) error {
	outputs, err := d.kernel.Compile(ctx, units)
	if err != nil {
		return err
	}
	for _, out := range outputs {
		n := nomineeOf(out.Unit)
		d.noteRead(out)
		if out.Failure != "" {
			s.suspects = append(s.suspects, n)
			continue
		}
		if d.checked[n.object] = true; !out.Unit.Linked {
			continue
		}
		o, err := d.parse(out)
		if err != nil {
			return err
		}
		pass := d.pass // which has no objects yet
		pass.Program.Add(o, out.Unit.Module)
		suspect := len(pass.Check()) > 0 || len(o.Gaps) > 0
		for _, l := range pass.Widen(rules.Revision{New: o}) {
			for _, symbol := range l.Symbols {
				if l.Kind == rules.Referrers {
					s.exposed[symbol] = append(s.exposed[symbol], n)
				} else {
					s.taken[symbol] = append(s.taken[symbol], n)
				}
			}
			suspect = suspect || l.Kind == rules.Mentions
		}
		if suspect {
			s.suspects = append(s.suspects, n)
		}
		if csource.IsAssembly(out.Unit.Source) {
			for _, symbol := range rules.GlobalCode(o) {
				s.exposed[symbol.Name] = append(s.exposed[symbol.Name], n)
			}
		}
	}
	return nil
}
