// Package reach proposes further targets: those that compile lines which the targets so far have not, and the few
// small configurations in which a change can break.
//
// It derives a condition from the preprocessor's directives and the Makefiles, and has package kconfig look for
// settings that meet it. All of that only suggests what to build. Evidence and findings come from the build.
package reach

import (
	"context"
	"path"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// Options say what a Finder has to go by.
type Options struct {
	// Main is the default target. DotConfig is what Kconfig has made of it, or "" if it has not been prepared.
	Main      kbuild.Target
	DotConfig string
	// Usable says why nothing can be built for a variant, if that is so.
	Usable func(context.Context, kbuild.Variant) error
	// Search returns that of a tree, which knows the directory of the architecture.
	Search func(context.Context, *kbuild.Arch, git.Tree) (*csource.Search, error)
}

// A Finder makes proposals for one review. It reads nothing until it is asked for one.
type Finder struct {
	Options
	files   *files
	reader  *kconfig.Reader
	sources map[sourceKey]*source
	models  map[string][]treeModel // by the value of ARCH
	// blank has the configuration of each variant with no settings, for each model.
	blank map[blankKey]*kconfig.Config
	// probed holds what has been seen of each toolchain, but for what the unread configurations say.
	probed map[toolchain]kconfig.Values
	unread map[toolchain][]settled
	// tried has the attempts that have been proposed for each branch.
	tried map[branchKey][]attempt
}

type sourceKey struct {
	tree             git.Hash
	archDir, indexed string
}

type treeModel struct {
	tree  git.Tree
	model *kconfig.Model
}

type toolchain struct {
	arch  *kbuild.Arch
	clang bool
}

// A platform is a variant without its settings.
type platform struct {
	toolchain
	minimal bool
}

func (p platform) variant(settings []string) kbuild.Variant {
	return kbuild.Variant{Arch: p.arch, Clang: p.clang, Minimal: p.minimal, Settings: settings}
}

type blankKey struct {
	platform
	model *kconfig.Model
}

// NewFinder returns one that has proposed nothing.
func NewFinder(options Options) *Finder {
	return &Finder{
		Options: options,
		files:   newFiles(),
		reader:  kconfig.NewReader(),
		sources: map[sourceKey]*source{},
		models:  map[string][]treeModel{},
		blank:   map[blankKey]*kconfig.Config{},
		probed:  map[toolchain]kconfig.Values{},
		unread:  map[toolchain][]settled{},
		tried:   map[branchKey][]attempt{},
	}
}

// source returns the tree as it is for a file on an architecture. Drivers seldom ask what an architecture's headers
// define, so for them it spares indexing those.
func (f *Finder) source(ctx context.Context, t git.Tree, arch *kbuild.Arch, file string) (*source, error) {
	indexed := f.Main.Arch
	if isCore(file) && arch.Dir != indexed.Dir {
		indexed = arch
	}
	key := sourceKey{t.Hash, arch.Dir, indexed.Dir}
	if f.sources[key] == nil {
		search, err := f.Search(ctx, indexed, t)
		if err != nil {
			return nil, err
		}
		f.sources[key] = f.files.source(t, arch.Dir, search)
	}
	return f.sources[key], nil
}

// model returns the same one for all trees that have the same Kconfig files.
func (f *Finder) model(t git.Tree, arch, archDir string) *kconfig.Model {
	if n := slices.IndexFunc(f.models[arch], func(known treeModel) bool { return known.tree == t }); n >= 0 {
		return f.models[arch][n].model
	}
	for _, known := range f.models[arch] {
		if !slices.ContainsFunc(known.tree.Diff(t), func(c git.Change) bool { return kbuild.IsKconfig(c.Path) }) {
			f.models[arch] = append(f.models[arch], treeModel{t, known.model})
			return known.model
		}
	}
	model := f.reader.Read(t, arch, path.Base(archDir))
	f.models[arch] = append(f.models[arch], treeModel{t, model})
	return model
}

// configure returns a platform's configuration, with no settings yet.
func (f *Finder) configure(t git.Tree, p platform) (*kconfig.Config, error) {
	config, err := f.blankOf(t, p)
	if err != nil {
		return nil, err
	}
	return config.Clone(), nil
}

// blankOf is configure for a caller that changes nothing.
func (f *Finder) blankOf(t git.Tree, p platform) (*kconfig.Config, error) {
	key := blankKey{p, f.model(t, p.arch.MakeName(), p.arch.Dir)}
	if f.blank[key] == nil {
		goal, settings, err := f.Main.Configured(p.variant(nil)).Recipe()
		if err != nil {
			return nil, err
		}
		start := kconfig.Start{Goal: goal, Answers: kconfig.ReadValues(settings), Fixed: f.fixed(p.toolchain)}
		if !slices.Contains([]string{"allmodconfig", "allyesconfig", "allnoconfig"}, goal) {
			start.Answers = start.Answers.With(kconfig.ReadValues(f.DotConfig))
		}
		f.blank[key] = key.model.Configure(start)
		f.blank[key].Require(kconfig.Defined(p.arch.Symbol()), 0)
	}
	return f.blank[key], nil
}

// What Kconfig finds out about gcc, and about clang, until a real .config says more.
var (
	withGCC = kconfig.Values{
		"CC_IS_GCC": "y", "GCC_VERSION": "120000", "CC_IS_CLANG": "n", "CLANG_VERSION": "0", "AS_IS_GNU": "y", "AS_IS_LLVM": "n",
		"AS_VERSION": "24000", "LD_IS_BFD": "y", "LD_VERSION": "24000", "LD_IS_LLD": "n", "LLD_VERSION": "0",
	}
	withClang = kconfig.Values{
		"CC_IS_GCC": "n", "GCC_VERSION": "0", "CC_IS_CLANG": "y", "CLANG_VERSION": "190000", "AS_IS_GNU": "n", "AS_IS_LLVM": "y",
		"AS_VERSION": "190000", "LD_IS_BFD": "n", "LD_VERSION": "0", "LD_IS_LLD": "y", "LLD_VERSION": "190000",
	}
)

// fixed returns the values that no setting can change. Until a cross compiler has been seen, it is taken to be
// like the default target's.
func (f *Finder) fixed(tools toolchain) kconfig.Values {
	values := withGCC.With(f.probe(toolchain{arch: f.Main.Arch}))
	if tools.clang {
		values = withClang
	}
	values = values.With(f.probe(tools))
	for _, symbol := range kbuild.Unbuildable() {
		values[symbol] = "n"
	}
	return values
}

// A settled is a .config that the kernel's Kconfig has written for a tree.
type settled struct {
	tree      git.Tree
	dotConfig string
}

// Learn takes note of a variant's .config, which shows what its toolchain can do.
func (f *Finder) Learn(t git.Tree, v kbuild.Variant, dotConfig string) {
	tools := toolchain{v.Arch, v.Clang}
	f.unread[tools] = append(f.unread[tools], settled{t, dotConfig})
	clear(f.blank)
}

// probe returns what has been seen of a toolchain.
func (f *Finder) probe(tools toolchain) kconfig.Values {
	for _, seen := range f.unread[tools] {
		values := kconfig.ReadValues(seen.dotConfig)
		model := f.model(seen.tree, tools.arch.MakeName(), tools.arch.Dir)
		probed := f.probed[tools].With(model.Probed(values))
		for symbol := range withGCC {
			if value, ok := values[symbol]; ok {
				probed[symbol] = value
			}
		}
		f.probed[tools] = probed
	}
	delete(f.unread, tools)
	return f.probed[tools]
}
