package targets

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/rules"
)

// codeFor returns the changed files that can alter an object of the architecture.
func (s *Schedule) codeFor(arch *kbuild.Arch) []string {
	return slices.DeleteFunc(s.lines.CodeFiles(), func(file string) bool {
		return !evidence.MayCompile(arch, file) || kbuild.IsArchData(file)
	})
}

func jobFor(v kbuild.Variant, files []string, why string) *Job {
	return &Job{wanted: v, scope: &locate.Scope{Files: files}, why: []string{why}}
}

// forArches gives the jobs that need no search for a configuration: those that the user names, one for each
// architecture whose directory changes, and one for 32-bit code. Of a backlog, it is those that were left.
func (s *Schedule) forArches(context.Context) ([]*Job, error) {
	var all []*Job
	if only := s.span.Only; only != nil {
		for _, variant := range slices.Sorted(maps.Keys(only.Further)) {
			v, err := kbuild.ParseVariant(variant)
			if err != nil {
				return nil, fmt.Errorf("the backlog: %w", err)
			}
			all = append(all, jobFor(v, only.Further[variant], "the backlog"))
		}
		return all, nil
	}
	choice := s.settings.Further
	for _, v := range choice.Named {
		all = append(all, jobFor(v, s.codeFor(v.Arch), "the whole change, as asked"))
	}
	for _, arch := range kbuild.Arches {
		v := kbuild.Variant{Arch: arch}
		if arch.Dir != kbuild.DefaultArch.Dir && choice.chooses(arch) && !choice.names(v) && arch.IsIn(s.span.Start) {
			own := slices.DeleteFunc(s.codeFor(arch), func(file string) bool { return !arch.Owns(file) })
			all = append(all, jobFor(v, own, "the changes in "+arch.Dir))
		}
	}
	if v := (kbuild.Variant{Arch: kbuild.I386}); choice.chooses(v.Arch) && !choice.names(v) {
		files := s.kernelCodeFor(v.Arch)
		if s.settings.Quick {
			files = s.withoutBroken(files)
		}
		all = append(all, jobFor(v, files, "32-bit code"))
	}
	return all, nil
}

// withoutBroken leaves out the files through which the change is known to break the build. Their lines are unchecked.
func (s *Schedule) withoutBroken(files []string) []string {
	broken := map[string]bool{}
	for _, f := range s.findings() {
		if f.IsCompileError() && f.Severity == rules.Error && f.FixedBy == 0 {
			broken[f.Object] = true
		}
	}
	return slices.DeleteFunc(files, func(file string) bool {
		return slices.ContainsFunc(s.built[file].failed, func(object string) bool { return broken[object] })
	})
}

func (s *Schedule) kernelCodeFor(arch *kbuild.Arch) []string {
	return slices.DeleteFunc(s.codeFor(arch), func(file string) bool { return !s.isBuilt(file) && isHostCode(file) || kbuild.IsRust(file) })
}

// forPortableCode gives a job for one architecture that is not x86, if there is a compiler for any.
func (s *Schedule) forPortableCode(ctx context.Context) ([]*Job, error) {
	if !slices.ContainsFunc(s.lines.CodeFiles(), kbuild.IsCode) {
		return nil, nil
	}
	v, found := s.portableTarget(ctx)
	if !found {
		return nil, nil
	}
	s.portable = v.Arch
	// What the default target lacks, this allmodconfig will lack too. A small configuration builds that.
	files := slices.DeleteFunc(s.kernelCodeFor(v.Arch), func(file string) bool { return !s.isBuilt(file) || !kbuild.IsCode(file) || v.Arch.Owns(file) })
	if s.settings.Further.names(kbuild.Variant{Arch: v.Arch}) {
		return nil, nil
	}
	return []*Job{jobFor(v, files, "portable code")}, nil
}

// portableTarget prefers an architecture that has been prepared already. One build can stand for clang too.
func (s *Schedule) portableTarget(ctx context.Context) (v kbuild.Variant, found bool) {
	var arches []*kbuild.Arch
	for _, t := range s.further() {
		arches = append(arches, t.Target.Arch)
	}
	for _, arch := range append(arches, kbuild.Arches...) {
		v := kbuild.Variant{Arch: arch}
		t := s.opened(v)
		if arch.Dir == kbuild.DefaultArch.Dir || !s.settings.Further.chooses(arch) || !arch.IsIn(s.span.Start) || t != nil && t.unbuildable {
			continue
		}
		for _, v.Clang = range []bool{s.settings.Checks.Has(rules.Clang) && arch.HasClang(), false} {
			if _, err := s.derive(ctx, v); err == nil {
				return v, true
			}
		}
	}
	return v, false
}

// forRust gives a job for the changed files in Rust and in its directory, and for the unbuilt files beside those.
func (s *Schedule) forRust(context.Context) ([]*Job, error) {
	v := kbuild.Variant{Arch: kbuild.DefaultArch, Rust: true}
	var files []string
	dirs := map[string]bool{}
	for _, u := range s.lines.Unbuilt() {
		if isHostCode(u.File) || !evidence.MayCompile(v.Arch, u.File) {
			continue
		}
		files = append(files, u.File)
		if kbuild.IsRust(u.File) || strings.HasPrefix(u.File, kbuild.RustDir+"/") {
			dirs[path.Dir(u.File)] = true
		}
	}
	files = slices.DeleteFunc(plan.Distinct(files), func(file string) bool { return !dirs[path.Dir(file)] })
	return []*Job{jobFor(v, files, "Rust")}, nil
}

func isHostCode(file string) bool {
	return strings.HasPrefix(file, "scripts/") || strings.Contains("/"+file, "/tools/")
}
