package review

import (
	"context"
	"errors"
	"slices"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/reach"
)

// A configSearch builds the configurations that package reach proposes.
type configSearch struct {
	*further
	finder *reach.Finder
	// learned counts the opened targets whose .config the finder has been given.
	learned int
}

// otherConfigs builds other configurations: for the lines that are still without evidence, and for the new
// calls whose callee Kconfig may leave out.
func (f *further) otherConfigs(ctx context.Context) error {
	s := &configSearch{further: f}
	s.finder = reach.NewFinder(reach.Options{Main: f.main.target, DotConfig: f.report.DotConfig, Usable: s.usable, Search: s.search})
	s.learn(kbuild.Variant{Arch: f.main.target.Arch}, f.main)
	if err := s.reachLines(ctx); err != nil {
		return err
	}
	return s.tryCalls(ctx)
}

// mostConfigs is how many may be prepared for lines, and again for calls. Each takes as long as a handful of objects.
func (s *configSearch) mostConfigs() int {
	const objectsPerConfig = 8
	return max(1, s.limits.Users/objectsPerConfig)
}

// reachLines takes a few rounds, as a proposal may fail: Kconfig settles it otherwise, or the source that was
// chosen for a header does not read that after all.
func (s *configSearch) reachLines(ctx context.Context) error {
	const rounds = 3
	left := s.mostConfigs()
	for round := 1; ; round++ {
		unbuilt := slices.DeleteFunc(s.lines.Unbuilt(), func(u evidence.Unbuilt) bool { return s.archIsUnusable(ctx, u.File) })
		s.learnFromOpened()
		proposals, misses, err := s.finder.Propose(ctx, s.needs(unbuilt), left)
		if err != nil {
			return err
		}
		for _, p := range proposals {
			if p.Variant.Minimal || len(p.Variant.Settings) > 0 {
				left--
			}
			if err := s.build(ctx, request{variant: p.Variant, files: p.BuildFiles, sources: p.Sources}); err != nil {
				return err
			}
		}
		if len(proposals) == 0 || round == rounds {
			s.explain(unbuilt, misses)
			return nil
		}
	}
}

// needs asks about the last tree for a file that no later patch changes, as that may be the first to build it.
func (s *configSearch) needs(unbuilt []evidence.Unbuilt) []reach.Need {
	var needs []reach.Need
	for _, u := range unbuilt {
		need := reach.Need{Tree: u.Tree, File: u.File, Lines: u.Lines}
		if last := s.change.tip(); !u.Removed && last.Lookup(u.File) == u.Tree.Lookup(u.File) {
			need.Tree = last
		}
		needs = append(needs, need)
	}
	return needs
}

// explain adds to the reason for some lines what it would take to compile them.
func (s *configSearch) explain(unbuilt []evidence.Unbuilt, misses []reach.Miss) {
	for _, miss := range misses {
		u := unbuilt[miss.Need]
		u.Lines = miss.Lines
		s.lines.Explain(u, u.Reason+"; "+miss.Reason)
	}
}

// archIsUnusable reports whether the file is of an architecture that cannot be built. Its lines say so already.
func (s *configSearch) archIsUnusable(ctx context.Context, file string) bool {
	arch := kbuild.ArchOwning(file)
	return arch != nil && (!arch.IsIn(s.change.Start) || s.usable(ctx, kbuild.Variant{Arch: arch}) != nil)
}

func (s *configSearch) usable(ctx context.Context, v kbuild.Variant) error {
	usual := kbuild.Variant{Arch: v.Arch, Clang: v.Clang}
	for _, t := range s.opened {
		if t.variant.String() == usual.String() && t.builder != nil && t.latest == nil {
			return errors.New("that cannot be prepared")
		}
	}
	_, err := s.target(ctx, v)
	return err
}

func (s *configSearch) search(ctx context.Context, arch *kbuild.Arch, t git.Tree) (*csource.Search, error) {
	if arch.Dir == s.main.target.Arch.Dir && s.main.search != nil && s.main.searched == t.Hash {
		return s.main.search, nil
	}
	return s.main.sibling(kbuild.Target{Arch: arch}).index.Search(ctx, t)
}

func (s *configSearch) learnFromOpened() {
	for _, t := range s.opened[s.learned:] {
		s.learn(t.variant, t.workspace)
	}
	s.learned = len(s.opened)
}

func (s *configSearch) learn(v kbuild.Variant, w *workspace) {
	if w.latest != nil && !v.Rust {
		s.finder.Learn(w.latest.Tree, v, string(w.latest.Generated(".config")))
	}
}
