package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/panics"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/locate/summaries"
	"kvet/objcheck"
)

// Options say how to build.
type Options struct {
	Build kbuild.Options
	// Tables names further sections that describe code and never lead to it.
	Tables []string
	// Exchange, if set, shares the compiling of a scan with other processes.
	Exchange Exchange
	// Progress, if set, is told how far the work has come. Several goroutines call it, one at a time.
	Progress func(Progress)
}

// A Workspace is what the targets of one review share: a checkout and the index of the source. It holds no verdict.
type Workspace struct {
	Meter   *Meter
	options Options
	// base is trusted, and the trees that derive from it are not.
	base git.Tree
	// first is the builder that holds the checkout.
	first     *kbuild.Builder
	indexes   map[string]*csource.Index // by the architecture's directory
	kconfigs  *kconfigFiles
	summaries *summaries.Cache
	opened    []io.Closer
}

// NewWorkspace opens nothing yet, so a change that touches no code builds nothing.
func NewWorkspace(options Options, base git.Tree) *Workspace {
	m := &Meter{show: func(Progress) {}}
	if options.Progress != nil {
		m.show = options.Progress
	}
	if options.Progress != nil || options.Build.Progress == nil {
		options.Build.Progress = m.aside
	}
	return &Workspace{
		Meter:     m,
		options:   options,
		base:      base,
		indexes:   map[string]*csource.Index{},
		kconfigs:  newKconfigFiles(base),
		summaries: summaries.NewCache(options.Build.Cache),
	}
}

// Close returns nothing, as no failure in it can change the outcome.
func (w *Workspace) Close() {
	for _, each := range w.opened {
		_ = each.Close()
	}
}

// Index returns that of the source, as an architecture sees it.
func (w *Workspace) Index(arch *kbuild.Arch) *csource.Index {
	if w.indexes[arch.Dir] == nil {
		w.indexes[arch.Dir] = csource.NewIndex(filepath.Join(w.options.Build.Cache, "index"), arch, w.base, w.options.Build.Progress)
		w.opened = append(w.opened, w.indexes[arch.Dir])
	}
	return w.indexes[arch.Dir]
}

// A Builder compares trees for one target. Those of one workspace take one call at a time between them.
type Builder struct {
	Target kbuild.Target
	// Kbuild is nil until something has to be built.
	Kbuild *kbuild.Builder
	shared *Workspace
	// variant is how --targets names a further target.
	variant string
	// remembered is the index that kvet warm --all has left, or nil.
	remembered *summaries.Index
	search     *csource.Search
	searched   git.Tree
	parsed     map[string]*objcheck.Object // by their path in the cache
}

// NewBuilder takes the variant of a further target, or else "".
func (w *Workspace) NewBuilder(target kbuild.Target, variant string) *Builder {
	return &Builder{Target: target, shared: w, variant: variant, parsed: map[string]*objcheck.Object{}}
}

func (b *Builder) open(ctx context.Context) error {
	w := b.shared
	var builder *kbuild.Builder
	var err error
	switch {
	case b.Kbuild != nil:
		return nil
	case w.first == nil:
		builder, err = kbuild.Open(ctx, w.options.Build, b.Target, w.base)
	default:
		builder, err = w.first.Sibling(ctx, b.Target)
	}
	if err != nil {
		return err
	}
	b.Kbuild = builder
	if w.first == nil {
		w.first = builder
		w.opened = append(w.opened, builder)
	}
	// A review is as right without the index.
	if index, err := w.summaries.OpenIndex(builder.Identity()); err == nil {
		b.remembered = index
		w.opened = append(w.opened, index)
	}
	return nil
}

// Prepare configures and prepares a tree.
func (b *Builder) Prepare(ctx context.Context, t git.Tree) (*kbuild.Kernel, error) {
	if err := b.open(ctx); err != nil {
		return nil, err
	}
	// Much of make prepare runs on one core, so a first review indexes the source meanwhile.
	index := b.shared.Index(b.Target.Arch)
	var indexErr error
	var indexing conc.WaitGroup
	indexing.Go(func() { indexErr = index.Open(ctx) })
	defer indexing.Wait()
	k, err := b.Kbuild.Kernel(ctx, t)
	indexing.Wait()
	return k, cmp.Or(err, indexErr)
}

// Search returns that of a tree's source.
func (b *Builder) Search(ctx context.Context, t git.Tree) (*csource.Search, error) {
	if b.search == nil || b.searched != t {
		search, err := b.shared.Index(b.Target.Arch).Search(ctx, t)
		if err != nil {
			return nil, err
		}
		b.search, b.searched = search, t
	}
	return b.search, nil
}

// ErrBug is wrapped by the error for a review in which kvet's own code panicked.
var ErrBug = errors.New("the review failed through a bug in kvet")

// CatchBugs makes a panic, in a rule or anywhere else, fail this one review.
func CatchBugs(run func() error) error {
	var err error
	if panicked := panics.Try(func() { err = run() }); panicked != nil {
		return fmt.Errorf("%w: %w", ErrBug, panicked.AsError())
	}
	return err
}
