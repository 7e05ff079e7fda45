package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sourcegraph/conc"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/locate/summaries"
	"kvet/bot/review/plan"
	"kvet/objcheck"
	"kvet/rules"
)

// A workspace builds trees for one target, and keeps what is costly to get again. It holds no verdict.
// It opens the builder on first need, so a change that touches no code builds nothing.
type workspace struct {
	options kbuild.Options
	target  kbuild.Target
	base    git.Tree
	limits  plan.Limits
	tables  []string

	*siblings
	builder  *kbuild.Builder
	index    *csource.Index
	kconfigs *kconfigFiles
	// search is that of the tree searched.
	search     *csource.Search
	searched   git.Hash
	remembered plan.Remembered
	parsed     map[string]*objcheck.Object // by their path in the cache

	// questions are those that the findings so far rest on.
	questions []rules.Question
	// asked are all that the rules have had, and askedElsewhere those that are left to another target.
	asked, askedElsewhere map[rules.Question]bool

	// For the report: the objects that compiled, their commands, and the last kernel that was built.
	checked map[string]bool
	log     strings.Builder
	latest  *kbuild.Kernel
}

func (rv Reviewer) newWorkspace(target kbuild.Target, base git.Tree, limits plan.Limits) *workspace {
	options := rv.Build
	m := &meter{show: func(Progress) {}}
	if rv.Progress != nil {
		m.show = rv.Progress
		options.Progress = m.aside
	}
	if options.Progress == nil {
		options.Progress = func(string, int, int) {}
	}
	first := &workspace{options: options, base: base, limits: limits, tables: rv.Tables, kconfigs: newKconfigFiles(base)}
	first.siblings = &siblings{indexes: map[string]*csource.Index{}, exchange: rv.Exchange, meter: m}
	return first.sibling(target)
}

// siblings is what the workspaces of one review's targets share. They take one call at a time between them.
type siblings struct {
	// first is the builder that holds the checkout.
	first *kbuild.Builder
	// exchange may be nil.
	exchange Exchange
	meter    *meter
	// indexes are by the architecture's directory.
	indexes map[string]*csource.Index
	opened  []*summaries.Index
}

// sibling returns a workspace for another target. Closing either ends both.
func (w *workspace) sibling(target kbuild.Target) *workspace {
	dir := target.Arch.Dir
	if w.indexes[dir] == nil {
		w.indexes[dir] = csource.NewIndex(filepath.Join(w.options.Cache, "index"), target.Arch, w.base, w.options.Progress)
	}
	return &workspace{
		options:  w.options,
		target:   target,
		base:     w.base,
		limits:   w.limits,
		tables:   w.tables,
		siblings: w.siblings,
		index:    w.indexes[dir],
		kconfigs: w.kconfigs,
		parsed:   map[string]*objcheck.Object{},
		asked:    map[rules.Question]bool{},
		checked:  map[string]bool{},
	}
}

// close returns nothing, as no failure in it can change the outcome.
func (s *siblings) close() {
	for _, index := range s.indexes {
		_ = index.Close()
	}
	for _, index := range s.opened {
		_ = index.Close()
	}
	if s.first != nil {
		_ = s.first.Close()
	}
}

func (w *workspace) openBuilder(ctx context.Context) (*kbuild.Builder, error) {
	if w.first != nil {
		return w.first.Sibling(ctx, w.target)
	}
	var err error
	w.first, err = kbuild.Open(ctx, w.options, w.target, w.base)
	return w.first, err
}

// describe adds to a report what was built, and how.
func (w *workspace) describe(r *Report) {
	if w.builder == nil {
		return
	}
	r.Arch = w.target.Arch.Name
	r.Config = w.builder.ConfigName()
	r.lines.NameTarget(w.target.Name, r.Config)
	r.Compiler = w.builder.Compiler()
	r.Arguments = w.target.Flags()
	r.Compiled = w.builder.Compiled()
	r.Log = w.log.String()
	if w.latest != nil {
		r.DotConfig = string(w.latest.Generated(".config"))
		r.Unapplied = w.latest.Unapplied()
	}
}

// name is that of the architecture and the configuration. The builder must be open.
func (w *workspace) name() string { return w.target.Arch.Name + " " + w.builder.ConfigName() }

// builtFor adds the compiler to the name.
func (w *workspace) builtFor() string {
	return w.name() + ", " + filepath.Base(kbuild.Tools(w.target.Make)[0].Name)
}

// codeChanges returns the files in which two trees differ, and that can alter an object or what
// objtool says of one.
func (w *workspace) codeChanges(before, after git.Tree) []git.Change {
	return slices.DeleteFunc(before.Diff(after), func(c git.Change) bool {
		return !evidence.MayCompile(w.target.Arch, c.Path) && !kbuild.IsObjtool(c.Path)
	})
}

// kernel configures and prepares a tree.
func (w *workspace) kernel(ctx context.Context, t git.Tree) (*kbuild.Kernel, error) {
	if w.builder != nil {
		return w.builder.Kernel(ctx, t)
	}
	builder, err := w.openBuilder(ctx)
	if err != nil {
		return nil, err
	}
	w.builder = builder
	w.remembered = w.openRemembered()

	// Much of make prepare runs on one core, so a first review indexes the source meanwhile.
	var indexErr error
	var indexing conc.WaitGroup
	indexing.Go(func() { indexErr = w.index.Open(ctx) })
	defer indexing.Wait()
	k, err := builder.Kernel(ctx, t)
	indexing.Wait()
	return k, cmp.Or(err, indexErr)
}

// newPlanner prepares two trees, and returns a planner for their changes with an empty build of each.
func (w *workspace) newPlanner(ctx context.Context, old, now git.Tree, limits plan.Limits) (p *plan.Planner, before, after *build, err error) {
	before, err = w.newBuild(ctx, old)
	if err != nil {
		return nil, nil, nil, err
	}
	after, err = w.newBuild(ctx, now)
	if err != nil {
		return nil, nil, nil, err
	}
	if w.search == nil || w.searched != now.Hash {
		w.search, err = w.index.Search(ctx, now)
		if err != nil {
			return nil, nil, nil, err
		}
		w.searched = now.Hash
	}
	const batchPerJob = 4
	limits.Batch = max(limits.Batch, batchPerJob*w.builder.Jobs)
	changes := slices.DeleteFunc(w.codeChanges(old, now), func(c git.Change) bool { return kbuild.IsObjtool(c.Path) })
	return plan.New(before.Kernel, after.Kernel, w.search, w.remembered, changes, limits), before, after, nil
}

// ErrBadObject is wrapped by the error for a build whose output is no object of its architecture.
var ErrBadObject = errors.New("the build made something that cannot be checked")

// parse returns the same value for the same object, so that equal pointers mean that nothing changed.
func (w *workspace) parse(out *kbuild.Output) (*objcheck.Object, error) {
	if o := w.parsed[out.Path()]; o != nil {
		return o, nil
	}
	o, err := parseObject(out)
	if err != nil {
		return nil, err
	}
	const remembered = 1000
	if len(w.parsed) >= remembered {
		clear(w.parsed)
	}
	w.parsed[out.Path()] = o
	return o, nil
}

func parseObject(out *kbuild.Output) (*objcheck.Object, error) {
	data, err := os.ReadFile(out.Path())
	if err != nil {
		return nil, fmt.Errorf("the cache has lost %s: %w", out.Unit.Object, err)
	}
	o, err := objcheck.Parse(out.Unit.Object, data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadObject, err)
	}
	return o, nil
}

// record logs each object's command once, and every failure.
func (w *workspace) record(out *kbuild.Output) {
	const longestLog, longestFailure = 1 << 20, 16 << 10
	object := out.Unit.Object
	if w.log.Len() < longestLog && (!w.checked[object] || out.Failed()) {
		failure := out.Failure[:min(len(out.Failure), longestFailure)]
		fmt.Fprintf(&w.log, "# %s\n%s\n%s\n", object, out.Unit.Command(), failure)
	}
	if !out.Failed() {
		w.checked[object] = true
	}
}
