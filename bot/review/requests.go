package review

import (
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
)

// A request asks for a further target to be built for some of the changed files.
type request struct {
	variant kbuild.Variant
	// files are planned in full, as for the default target.
	files []string
	// sources has for other files all that is compiled on their behalf.
	sources map[string][]string
}

func (r *request) has(file string) bool {
	return slices.Contains(r.files, file) || len(r.sources[file]) > 0
}

// selection returns what the request wants of one patch. A file that an earlier patch added may be built only now.
func (r *request) selection(changes []git.Change, lines *evidence.Ledger) *plan.Selection {
	s := &plan.Selection{Sources: map[string][]string{}}
	buildChanged := false
	for _, c := range changes {
		buildChanged = buildChanged || kbuild.IsMakefile(c.Path) || kbuild.IsKconfig(c.Path)
		if slices.Contains(r.files, c.Path) {
			s.Files = append(s.Files, c.Path)
		} else if r.has(c.Path) {
			s.Sources[c.Path] = r.sources[c.Path]
		}
	}
	for file, sources := range r.sources {
		if buildChanged && lines.AwaitsBuild(file) {
			s.Sources[file] = sources
		}
	}
	return s
}

// codeFor returns the changed files that can alter an object of the architecture.
func (f *further) codeFor(arch *kbuild.Arch) []string {
	return slices.DeleteFunc(f.lines.CodeFiles(), func(file string) bool {
		return !evidence.MayCompile(arch, file) || kbuild.IsArchData(file)
	})
}

// firstRequests returns those that need no search for a configuration: the user's, one for each
// architecture whose directory changes, and one for 32-bit code.
func (f *further) firstRequests() []request {
	var all []request
	for _, v := range f.choice.Named {
		all = append(all, request{variant: v, files: f.codeFor(v.Arch)})
	}
	for _, arch := range kbuild.Arches {
		v := kbuild.Variant{Arch: arch}
		if arch.Dir != kbuild.DefaultArch.Dir && f.choice.chooses(arch) && !f.choice.names(v) && arch.IsIn(f.change.Start) {
			own := slices.DeleteFunc(f.codeFor(arch), func(file string) bool { return !arch.Owns(file) })
			all = append(all, request{variant: v, files: own})
		}
	}
	if f.choice.chooses(kbuild.I386) && !f.choice.names(kbuild.Variant{Arch: kbuild.I386}) {
		all = append(all, f.for32Bit())
	}
	return all
}

// for32Bit asks for each changed source, and for the first few of those that were compiled for any other
// change. What the default target did not build of x86's own headers and Makefiles is planned anew.
func (f *further) for32Bit() request {
	r := request{variant: kbuild.Variant{Arch: kbuild.I386}, sources: map[string][]string{}}
	unbuilt := map[string]bool{}
	for _, u := range f.lines.Unbuilt() {
		unbuilt[u.File] = true
	}
	const shareOfBudget = 4
	few := max(1, f.limits.Users/shareOfBudget)
	for _, file := range f.codeFor(kbuild.I386) {
		users := f.compiledFor[file]
		switch {
		case len(users) == 0 && isHostCode(file):
		case path.Ext(file) == ".c" || path.Ext(file) == ".S":
			if !kbuild.IsLinkerScript(file) {
				r.sources[file] = []string{file}
			}
		case kbuild.I386.Owns(file) && unbuilt[file] && (len(users) == 0 || !kbuild.IsHeader(file)):
			r.files = append(r.files, file)
		case len(users) > 0:
			r.sources[file] = users[:min(len(users), few)]
		}
	}
	return r
}

// forRust asks for the changed files in Rust and in its directory, and for the unbuilt files beside those.
func (f *further) forRust() request {
	r := request{variant: kbuild.Variant{Arch: f.main.target.Arch, Rust: true}}
	unbuilt := slices.DeleteFunc(f.lines.Unbuilt(), func(u evidence.Unbuilt) bool {
		return isHostCode(u.File) || !evidence.MayCompile(r.variant.Arch, u.File)
	})
	dirs := map[string]bool{}
	for _, u := range unbuilt {
		if kbuild.IsRust(u.File) || strings.HasPrefix(u.File, kbuild.RustDir+"/") {
			dirs[path.Dir(u.File)] = true
		}
	}
	for _, u := range unbuilt {
		if dirs[path.Dir(u.File)] && !slices.Contains(r.files, u.File) {
			r.files = append(r.files, u.File)
		}
	}
	return r
}

func isHostCode(file string) bool {
	return strings.HasPrefix(file, "scripts/") || strings.Contains("/"+file, "/tools/")
}
