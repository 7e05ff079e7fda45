// Package compare has the one loop that tells what is wrong with one tree and not with another, for one target.
// Reviews, scans, blame and fixes all use it. docs/design.md describes its steps.
package compare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/rules"
)

// A Request names two trees, and says how much to look at.
type Request struct {
	Before, After git.Tree
	// Only, if set, is the part of the change that counts.
	Only   *locate.Scope
	Limits plan.Limits
	// Everything builds every object of the configuration.
	Everything bool
	Watch      Watch
	// Rules, if set, are the only ones that have a say, besides the compiler.
	Rules []*rules.Rule
	// Fixes asks for the faults that have gone too, wherever they were.
	Fixes bool
	// Share lets other workers help. The trees must be ones that they can fetch.
	Share bool

	// An object that does not compile is represented by its last good version. LastGood has the tree of that for each
	// object that an earlier patch broke. For any other that After mends, the Ancestors of Before are tried in turn.
	LastGood  map[string]git.Tree
	Ancestors []git.Tree
}

// A Watch is what is built and asked whatever has changed, to see what becomes of earlier findings.
type Watch struct {
	Units     []plan.Unit
	Inquiries []rules.Inquiry
}

// And returns both as one.
func (w Watch) And(more Watch) Watch {
	return Watch{slices.Concat(w.Units, more.Units), slices.Concat(w.Inquiries, more.Inquiries)}
}

// A comparison is a request under way.
type comparison struct {
	Request
	builder       *Builder
	before, after *Build
	plan          *plan.Plan
	locator       *locate.Locator
	headers       *locate.Headers
	questions     *locate.Questions
}

// Compare compiles what the change and the rules call for, until they call for no more, and then judges.
// A failure of Kbuild itself is a finding if the earlier tree gets past the same point, and else an error.
func (b *Builder) Compare(ctx context.Context, r Request) (*Result, error) {
	scope, anything := b.scopeOf(r)
	if !anything {
		return &Result{}, nil
	}
	result, err := b.compare(ctx, r, scope)
	var broken *kbuild.BrokenError
	if !errors.As(err, &broken) || broken.Tree != r.After {
		return result, err
	}
	k, err := b.Prepare(ctx, r.Before)
	if err == nil && broken.Dir != "" {
		_, err = k.Makefiles.Along(ctx, broken.Dir)
	}
	if err != nil {
		return nil, err
	}
	f := BrokenBuild(broken)
	b.shared.kconfigs.locate(&f, r.Before, r.After)
	return &Result{Broken: broken, New: []rules.Finding{f}}, nil
}

// scopeOf reports false if there is nothing to build.
func (b *Builder) scopeOf(r Request) (scope locate.Scope, anything bool) {
	changes := evidence.CodeChanges(b.Target.Arch, r.Before, r.After)
	watches := len(r.Watch.Units)+len(r.Watch.Inquiries) > 0
	anything = len(changes) > 0 || watches && r.Before == r.After
	// A checker may read any file.
	anything = anything || slices.ContainsFunc(r.Watch.Units, func(u plan.Unit) bool { return kbuild.IsCheckDir(u.Dir) })
	if r.Only != nil {
		anything = anything || r.Only.Checker != nil
		return *r.Only, anything && (watches || len(r.Only.Files)+len(r.Only.Sources) > 0)
	}
	for _, change := range changes {
		if !kbuild.IsObjtool(change.Path) {
			scope.Files = append(scope.Files, change.Path)
		}
	}
	return scope, anything
}

// newLocator prepares both trees.
func (b *Builder) newLocator(ctx context.Context, r Request) (before, after *kbuild.Kernel, l *locate.Locator, err error) {
	if before, err = b.Prepare(ctx, r.Before); err != nil {
		return nil, nil, nil, err
	}
	if after, err = b.Prepare(ctx, r.After); err != nil {
		return nil, nil, nil, err
	}
	search, err := b.Search(ctx, r.After)
	return before, after, locate.New(before, after, search, b.remembered, r.Limits), err
}

func (b *Builder) compare(ctx context.Context, r Request, scope locate.Scope) (*Result, error) {
	before, after, locator, err := b.newLocator(ctx, r)
	if err != nil {
		return nil, err
	}
	c := &comparison{Request: r, builder: b, locator: locator, plan: plan.New(r.Limits), questions: locator.NewQuestions()}
	if c.before, err = b.newBuild(before, r); err != nil {
		return nil, err
	}
	if c.after, err = b.newBuild(after, r); err != nil {
		return nil, err
	}
	changed, headers, err := locator.ForChanges(ctx, scope)
	if err != nil {
		return nil, err
	}
	c.headers = headers
	if err := c.addUnasked(ctx); err != nil {
		return nil, err
	}
	for {
		units, open, err := c.next(ctx, changed)
		if err != nil {
			return nil, err
		}
		if len(units) == 0 {
			return c.judge(ctx, c.plan.Gaps(open))
		}
		if err := c.compile(ctx, units); err != nil {
			return nil, err
		}
	}
}

// addUnasked chooses the units that are built whatever has changed.
func (c *comparison) addUnasked(ctx context.Context) error {
	c.plan.Add(c.Watch.Units...)
	if !c.Everything {
		return nil
	}
	for _, side := range []*Build{c.before, c.after} {
		units, err := side.Kernel.Makefiles.AllUnits(ctx)
		if err != nil {
			return err
		}
		c.plan.Add(namesOf(units)...)
	}
	return nil
}

// next returns the units to compile: those of the change itself, or else those that the objects so far call for.
// If there are none, open are the wants that can leave a gap.
func (c *comparison) next(ctx context.Context, changed []*plan.Want) (units []plan.Unit, open []*plan.Want, err error) {
	units, err = c.plan.Next(ctx, changed)
	if err != nil || len(units) > 0 {
		return units, nil, err
	}
	unread, err := c.headers.Unread(ctx, c.before.Results, c.after.Results)
	if err != nil {
		return nil, nil, err
	}
	inquiries, err := c.inquiries(ctx)
	if err != nil {
		return nil, nil, err
	}
	urgent, later := c.ask(inquiries)
	units, err = c.plan.Next(ctx, slices.Concat(unread, urgent))
	if err != nil || len(units) > 0 {
		return units, nil, err
	}
	units, err = c.plan.Next(ctx, slices.Concat(later, c.askAboutFixes()))
	return units, slices.Concat(changed, unread, urgent, later), err
}

func (c *comparison) linkages() rules.Comparison {
	return rules.Comparison{Before: c.before.Program.Linkage, After: c.after.Program.Linkage, Rules: c.Rules}
}

// ask returns the wants for the rules' questions. Those for more users of a symbol that is known to be missed can wait.
func (c *comparison) ask(inquiries []rules.Inquiry) (urgent, later []*plan.Want) {
	seen := map[*plan.Want]bool{}
	for n, in := range slices.Concat(c.Watch.Inquiries, inquiries) {
		// An object that never compiled looks new in every symbol. In a scan only what it needs is settled.
		if c.Fixes && c.brokenAlready(in.Object) && in.IsAboutOffer() || in.Module != "" && c.unitOf(in.Object) == nil {
			continue
		}
		w := c.questions.Want(in, c.unitOf(in.Object))
		if n < len(c.Watch.Inquiries) {
			w.Limit = plan.Witnesses
		}
		switch {
		case seen[w]:
		case in.UserAtHand:
			later = append(later, w)
		default:
			urgent = append(urgent, w)
		}
		seen[w] = true
	}
	return urgent, later
}

// askAboutFixes returns the wants for what undoing the change would break.
func (c *comparison) askAboutFixes() []*plan.Want {
	if !c.Fixes {
		return nil
	}
	var wants []*plan.Want
	for _, in := range c.linkages().Reversed().Ask() {
		hadNoUsers := in.ForUsers() && c.questions.IsNew(in.Symbol)
		if !c.before.Failed(in.Object) && !hadNoUsers && c.mayAskFor(in.Object) {
			wants = append(wants, c.questions.Want(in, c.unitOf(in.Object)))
		}
	}
	return wants
}

// unitOf returns nil for an object that neither tree has.
func (c *comparison) unitOf(object string) *kbuild.Unit {
	return cmp.Or(c.after.Output(object), c.before.Output(object), &kbuild.Output{}).Unit
}

// compile adds the units to both builds.
func (c *comparison) compile(ctx context.Context, units []plan.Unit) error {
	if c.isOnlyForComplaints() {
		if silent, err := c.takeIfSilent(ctx, units); silent || err != nil {
			return err
		}
	}
	if err := learnBoth(ctx, c.before.memory, c.after.memory, units); err != nil {
		return err
	}
	for _, u := range units {
		old, err := c.before.take(ctx, u, nil)
		if err != nil {
			return err
		}
		now, err := c.after.take(ctx, u, old)
		if err != nil {
			return err
		}
		if c.before.Failed(u.Object) {
			c.locator.Broken = append(c.locator.Broken, c.before.Output(u.Object).Unit.Source)
			if old, err = c.lastGood(ctx, u, now); err != nil {
				return err
			}
		}
		if c.after.Failed(u.Object) {
			now = old // so that its symbols do not look lost, nor its old faults repaired
		}
		c.before.add(u.Object, old)
		c.after.add(u.Object, now)
		c.readHeadersBefore(old, now)
		c.linkImages(old, now)
	}
	return ctx.Err()
}

// readHeadersBefore sees to it that a warning in a header does not look new because one more object includes that.
func (c *comparison) readHeadersBefore(old, now *version) {
	if now == nil || now == old || now.unit.Check != "" {
		return
	}
	for _, f := range rules.CheckCompilations(now.logs()) {
		if kbuild.IsHeader(f.File) && c.Before.Lookup(f.File).IsFile() {
			c.headers.ReadBefore(f.File)
		}
	}
}
