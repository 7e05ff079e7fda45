package targets

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/reach"
)

const forLines = "lines that no other target compiles"

// A configSearch gives jobs for the configurations that package reach proposes.
type configSearch struct {
	*Schedule
	finder *reach.Finder
	// spare is how many more may be prepared for lines.
	spare, rounds int
	// learned counts the targets whose .config the finder has been given.
	learned int
}

// forLines takes a few rounds, as a proposal may fail: Kconfig settles it otherwise, or the source that was
// chosen for a header does not read that after all.
func (s *configSearch) forLines(ctx context.Context) ([]*Job, error) {
	s.learn()
	unbuilt := slices.DeleteFunc(s.lines.Unbuilt(), func(u evidence.Unbuilt) bool { return s.archIsUnusable(ctx, u.File) })
	proposals, misses, err := s.finder.Propose(ctx, s.needs(unbuilt), s.spare)
	var jobs []*Job
	for _, p := range proposals {
		if p.Variant.Minimal || len(p.Variant.Settings) > 0 {
			s.spare--
		}
		jobs = append(jobs, &Job{wanted: p.Variant, scope: &locate.Scope{Files: p.BuildFiles, Sources: p.Sources}, why: []string{forLines}})
	}
	const mostRounds = 3
	s.rounds++
	next := s.forLines
	if len(jobs) == 0 || s.rounds == mostRounds || s.isOutOfTime() {
		next = func(context.Context) ([]*Job, error) { s.explain(unbuilt, misses); return nil, nil }
	}
	s.stages = slices.Insert(s.stages, 0, next)
	return jobs, err
}

// needs asks about the last tree for a file that no later patch changes, as that may be the first to build it.
func (s *configSearch) needs(unbuilt []evidence.Unbuilt) []reach.Need {
	var needs []reach.Need
	for _, u := range unbuilt {
		need := reach.Need{Tree: u.Tree, File: u.File, Lines: u.Lines}
		if last := s.span.Tip; !u.Removed && last.Lookup(u.File) == u.Tree.Lookup(u.File) {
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
		if strings.HasSuffix(miss.Reason, reach.NoMoreTargets) {
			s.left.Add("", u.File)
		}
	}
}

// archIsUnusable reports whether the file is of an architecture that cannot be built. Its lines say so already.
func (s *configSearch) archIsUnusable(ctx context.Context, file string) bool {
	arch := kbuild.ArchOwning(file)
	return arch != nil && (!arch.IsIn(s.span.Start) || s.usable(ctx, kbuild.Variant{Arch: arch}) != nil)
}

func (s *configSearch) usable(ctx context.Context, v kbuild.Variant) error {
	if t := s.opened(kbuild.Variant{Arch: v.Arch, Clang: v.Clang}); t != nil && t.unbuildable {
		return errors.New("that cannot be prepared")
	}
	_, err := s.derive(ctx, v)
	return err
}

func (s *configSearch) search(ctx context.Context, arch *kbuild.Arch, t git.Tree) (*csource.Search, error) {
	if first := s.targets[0]; arch.Dir == first.Target.Arch.Dir {
		return first.Search(ctx, t)
	}
	return s.Workspace.Index(arch).Search(ctx, t)
}

// learn shows the finder what Kconfig has made of the targets so far.
func (s *configSearch) learn() {
	first := s.targets[0]
	if s.finder == nil {
		s.finder = reach.NewFinder(reach.Options{Main: first.Target, DotConfig: first.dotConfig(), Usable: s.usable, Search: s.search})
		if first.latest != nil {
			s.finder.Learn(first.latest.Tree, kbuild.Variant{Arch: first.Target.Arch}, first.dotConfig())
		}
	}
	for _, t := range s.further()[s.learned:] {
		if t.latest != nil && !t.variant.Rust {
			s.finder.Learn(t.latest.Tree, t.variant, t.dotConfig())
		}
	}
	s.learned = len(s.further())
}
