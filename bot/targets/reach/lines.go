package reach

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/targets/kconfig"
)

// A Need is some lines of a file that no target has compiled. They count from 1, and 0 stands for the file itself.
type Need struct {
	Tree  git.Tree
	File  string
	Lines []int
}

// A Proposal is a target, and what to compile for it.
type Proposal struct {
	Variant kbuild.Variant
	// Sources are those to compile for each file.
	Sources map[string][]string
	// BuildFiles are the Makefiles and Kconfig files whose changes it should bring out.
	BuildFiles []string
}

// A Miss is lines for which nothing is proposed, for a reason that is worth telling.
type Miss struct {
	// Need is the index of that which has the Lines.
	Need   int
	Lines  []int
	Reason string
}

// NoMoreTargets ends the reason of a Miss that a higher limit would avoid.
const NoMoreTargets = "the budget allows no more targets"

// A branch is the lines of a file that are under the same conditions.
type branch struct {
	branchKey
	tree git.Tree
	// lines are by the index of their need. One patch may remove what another has added.
	lines map[int][]int
	size  int
	// options are the ways to reach it, once they have been worked out for an architecture's directory.
	options map[string][]option
}

type branchKey struct {
	treeHash git.Hash
	place
}

// An option is a source to compile, and the condition under which that reaches a branch. A Makefile or a
// Kconfig file has no source.
type option struct {
	main string
	when *kconfig.Expr
}

// An attempt is an option that has been proposed.
type attempt struct {
	platform
	main string
	// blind means that it had no settings. If that has failed, the condition is not the whole truth.
	blind bool
}

// A draft is a proposal that may still grow.
type draft struct {
	platform
	config *kconfig.Config
	Proposal
}

// The most settings that one branch may add to a whole configuration, and to the least one. What takes more than a
// few, such as turning off a library that half the kernel selects, is better started from the other end.
const (
	fewSettings  = 8
	manySettings = 60
)

// Propose returns targets that together reach as many of the lines as it can. No more than most of them have to be
// prepared anew. Asked about the same lines again, it takes its earlier proposal to have failed, and tries another.
func (f *Finder) Propose(ctx context.Context, needs []Need, most int) ([]Proposal, []Miss, error) {
	branches, err := f.branches(ctx, needs)
	if err != nil {
		return nil, nil, err
	}
	p := planner{Finder: f, most: most}
	var misses []Miss
	for _, b := range branches {
		reason, err := p.place(ctx, b)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		if reason == "" {
			continue
		}
		for _, need := range slices.Sorted(maps.Keys(b.lines)) {
			misses = append(misses, Miss{need, b.lines[need], reason})
		}
	}
	var proposals []Proposal
	for _, d := range p.drafts {
		d.Variant = d.variant(d.config.Settings())
		proposals = append(proposals, d.Proposal)
	}
	return proposals, misses, nil
}

// branches returns those with the most lines first.
func (f *Finder) branches(ctx context.Context, needs []Need) ([]*branch, error) {
	var all []*branch
	known := map[branchKey]*branch{}
	for n, need := range needs {
		if len(f.platforms(need.File)) == 0 {
			continue
		}
		s, err := f.source(ctx, need.Tree, f.Main.Arch, need.File)
		if err != nil {
			return nil, err
		}
		for _, line := range need.Lines {
			key := branchKey{need.Tree.Hash, place{need.File, s.startOfBranch(place{need.File, line})}}
			b := known[key]
			if b == nil {
				b = &branch{branchKey: key, tree: need.Tree, lines: map[int][]int{}, options: map[string][]option{}}
				known[key] = b
				all = append(all, b)
			}
			b.lines[n] = append(b.lines[n], line)
			b.size++
		}
	}
	slices.SortStableFunc(all, func(a, b *branch) int { return b.size - a.size })
	return all, nil
}

// startOfBranch returns a line that stands for all those under the same conditions.
func (s *source) startOfBranch(at place) int {
	switch {
	case kbuild.IsMakefile(at.file):
		return at.line
	case kbuild.IsKconfig(at.file):
		return s.entryAt(at).Line
	}
	if b := s.cFile(at.file).branchAt(at.line); b != nil {
		return b.Line
	}
	return 0
}

// platforms returns those that could build the file, the usual ones first.
func (f *Finder) platforms(file string) []platform {
	if kbuild.IsRust(file) || kbuild.IsDeviceTree(file) || kbuild.IsLinkerScript(file) || strings.HasPrefix(file, "scripts/") || strings.HasPrefix(file, "tools/") {
		return nil
	}
	var all, withClang []platform
	for _, arch := range slices.Concat([]*kbuild.Arch{f.Main.Arch}, kbuild.Arches) {
		own := toolchain{arch: arch}
		if !arch.Builds(path.Dir(file)) || slices.Contains(all, platform{toolchain: own}) {
			continue
		}
		all = append(all, platform{own, false}, platform{own, true})
		if arch == f.Main.Arch || arch.Owns(file) {
			withClang = append(withClang, platform{toolchain{arch, true}, false})
		}
	}
	return append(all, withClang...)
}

// optionsOn returns the ways to reach a branch on an architecture.
func (f *Finder) optionsOn(ctx context.Context, b *branch, arch *kbuild.Arch) ([]option, error) {
	all, known := b.options[arch.Dir]
	if known || !arch.Builds(path.Dir(b.file)) {
		return all, nil
	}
	s, err := f.source(ctx, b.tree, arch, b.file)
	if err != nil {
		return nil, err
	}
	switch {
	case kbuild.IsMakefile(b.file):
		all = []option{{when: s.makefileLine(b.place)}}
	case kbuild.IsKconfig(b.file):
		all = []option{{when: kconfig.Enabled(s.entryAt(b.place).Symbol)}}
	default:
		for _, r := range s.routes(b.file) {
			all = append(all, option{r.main, s.translation(r.main, r.includes).reaches(b.place)})
		}
	}
	all = slices.DeleteFunc(all, func(o option) bool { return o.when.Never() })
	b.options[arch.Dir] = all
	return all, nil
}

// A planner puts branches into drafts.
type planner struct {
	*Finder
	drafts []*draft
	most   int
}

// place adds the branch to a draft, or else returns a reason, which may be empty.
func (p *planner) place(ctx context.Context, b *branch) (string, error) {
	if hopeless, err := p.misjudged(ctx, b); hopeless || err != nil {
		return "", err
	}
	// A second try keeps away from other branches' settings, which may be what spoilt the first.
	for _, settings := range []int{0, fewSettings} {
		for _, d := range p.drafts {
			if settings > 0 && (len(d.config.Settings()) == 0 && !d.minimal || len(p.tried[b.branchKey]) > 0) {
				continue
			}
			if added, err := p.add(ctx, d, b, settings); added || err != nil {
				return "", err
			}
		}
	}
	return p.start(ctx, b)
}

// misjudged reports whether a branch of a source should be active, by its condition, in a target that has shown it
// not to be. Another target would then be a shot in the dark. For a header, another includer may still do.
func (p *planner) misjudged(ctx context.Context, b *branch) (bool, error) {
	if slices.ContainsFunc(p.tried[b.branchKey], func(a attempt) bool { return a.blind && (a.main == b.file || a.main == "") }) {
		return true, nil
	}
	options, err := p.optionsOn(ctx, b, p.Main.Arch)
	if err != nil || len(options) != 1 || options[0].main != b.file && options[0].main != "" {
		return false, err
	}
	main, err := p.configure(b.tree, platform{toolchain: toolchain{arch: p.Main.Arch}})
	return err == nil && main.Holds(options[0].when), err
}

// add reports whether the draft reaches the branch with no more than that many further settings.
func (p *planner) add(ctx context.Context, d *draft, b *branch, mostSettings int) (bool, error) {
	options, err := p.optionsOn(ctx, b, d.arch)
	if err != nil {
		return false, err
	}
	for _, o := range options {
		if p.wasTried(b, d.platform, o) || !d.config.Require(o.when, mostSettings) {
			continue
		}
		blind := len(d.config.Settings()) == 0 && !d.minimal
		p.tried[b.branchKey] = append(p.tried[b.branchKey], attempt{d.platform, o.main, blind})
		d.take(b.file, o.main)
		return true, nil
	}
	return false, nil
}

func (p *planner) wasTried(b *branch, on platform, o option) bool {
	return slices.ContainsFunc(p.tried[b.branchKey], func(a attempt) bool { return a.main == o.main && (a.platform == on || a.blind) })
}

func (d *draft) take(file, main string) {
	switch {
	case main == "" && !slices.Contains(d.BuildFiles, file):
		d.BuildFiles = append(d.BuildFiles, file)
	case main != "" && !slices.Contains(d.Sources[file], main):
		d.Sources[file] = append(d.Sources[file], main)
	}
}

// start begins a draft for the branch, on the first platform that reaches it and has a compiler.
func (p *planner) start(ctx context.Context, b *branch) (reason string, err error) {
	tried := p.tried[b.branchKey]
	for _, on := range p.platforms(b.file) {
		if on.clang && len(tried) > 0 { // another compiler would fail where the first has
			break
		}
		d, err := p.draftFor(ctx, b, on)
		if err != nil {
			return "", err
		}
		if d == nil {
			continue
		}
		switch unusable := p.Usable(ctx, d.variant(d.config.Settings())); {
		case unusable != nil:
			reason = cmp.Or(reason, fmt.Sprintf("it takes a build for %s, and %v", on.arch.Name, unusable))
		case p.isNew(d) && p.most <= 0:
			reason = fmt.Sprintf("it takes a build for %s, and %s", d.variant(d.config.Settings()), NoMoreTargets)
			p.tried[b.branchKey] = tried
			return reason, nil
		default:
			if p.isNew(d) {
				p.most--
			}
			p.drafts = append(p.drafts, d)
			return "", nil
		}
		p.tried[b.branchKey] = tried
	}
	if reason != "" || len(tried) > 0 {
		return reason, nil
	}
	return p.whyNowhere(ctx, b)
}

// draftFor returns nil if the platform does not reach the branch.
func (p *planner) draftFor(ctx context.Context, b *branch, on platform) (*draft, error) {
	if options, err := p.optionsOn(ctx, b, on.arch); len(options) == 0 {
		return nil, err
	}
	config, err := p.configure(b.tree, on)
	if err != nil {
		return nil, err
	}
	d := &draft{platform: on, config: config, Proposal: Proposal{Sources: map[string][]string{}}}
	most := fewSettings
	if on.minimal {
		most = manySettings
	}
	for _, settings := range []int{0, most} {
		if added, err := p.add(ctx, d, b, settings); added || err != nil {
			return d, err
		}
	}
	return nil, nil //nolint:nilnil // the next platform may do
}

// isNew reports whether the draft is more than the usual configuration of an architecture.
func (p *planner) isNew(d *draft) bool { return d.minimal || len(d.config.Settings()) > 0 }

// whyNowhere names what would reach the branch: a tool that is missing, or an architecture that kvet cannot build for.
func (p *planner) whyNowhere(ctx context.Context, b *branch) (string, error) {
	options, err := p.optionsOn(ctx, b, p.Main.Arch)
	if len(options) == 0 {
		return "", err
	}
	if !kbuild.HasPahole() && p.paholeWouldReach(b.tree, options[0]) {
		return "it takes BTF, and there is no pahole (apt-get install pahole)", nil
	}
	if strings.HasPrefix(b.file, "arch/") {
		return "", nil
	}
	for _, e := range b.tree.List("arch") {
		dir := "arch/" + e.Name
		if !e.IsDir() || kbuild.ArchOwning(dir+"/") != nil {
			continue
		}
		start := kconfig.Start{Goal: "allmodconfig", Fixed: p.fixed(toolchain{})}
		config := p.model(b.tree, e.Name, dir).Configure(start)
		if config.Require(options[0].when, manySettings) {
			return "it takes a build for another architecture, such as " + e.Name + ", which kvet does not build for", nil
		}
	}
	return "", nil
}

// paholeWouldReach asks Kconfig's model again, as if pahole were installed.
func (p *planner) paholeWouldReach(t git.Tree, o option) bool {
	const debiansPahole = "124" // 1.24
	arch := p.Main.Arch
	fixed := p.fixed(toolchain{arch: arch}).With(kconfig.Values{"PAHOLE_VERSION": debiansPahole})
	config := p.model(t, arch.MakeName(), arch.Dir).Configure(kconfig.Start{Goal: "allmodconfig", Fixed: fixed})
	return config.Require(o.when, manySettings) && config.Holds(kconfig.Enabled("DEBUG_INFO_BTF"))
}
