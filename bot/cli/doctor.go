package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"kvet/bot"
	"kvet/bot/checkers"
	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/targets"
	"kvet/config"
	"kvet/rules"
)

// An Examination is one thing that kvet needs, and what to do if it is missing.
type Examination struct {
	What    string
	Problem error
	Package string // the Debian package that provides it
	// Optional means that reviews work without it, and list as unchecked what it would have compiled.
	Optional bool
}

// hostHeaders are what the kernel's host programs include.
var hostHeaders = []kbuild.Tool{
	{Name: "stdio.h", Package: "libc6-dev"},
	{Name: "gelf.h", Package: "libelf-dev"},
	{Name: "openssl/evp.h", Package: "libssl-dev"},
}

// Examine looks for all that a review needs.
func Examine(ctx context.Context, c *config.Config) []Examination {
	var all []Examination
	tools := neededTools(c)
	for _, tool := range tools {
		all = append(all, examineTool(tool))
	}
	compiler := tools[0].Name
	for _, header := range hostHeaders {
		all = append(all, examineHeader(ctx, compiler, header))
	}
	all = append(all, examineSandbox(ctx), examineCache(c))
	return slices.Concat(all, examineCrossCompilers(ctx, c), examineCheckers(ctx, c))
}

// examineCheckers looks for the tool of each check that the settings allow.
func examineCheckers(ctx context.Context, c *config.Config) []Examination {
	chosen, err := targets.ParseChecks(c.Build.Checks)
	if err != nil {
		return []Examination{{What: "the checks", Problem: err}}
	}
	var all []Examination
	if chosen.Has(rules.Clang) {
		_, err := kbuild.Target{Arch: kbuild.DefaultArch}.For(ctx, kbuild.Variant{Arch: kbuild.DefaultArch, Clang: true})
		all = append(all, Examination{What: "the check " + rules.Clang, Problem: err, Optional: true})
	}
	for _, checker := range checkers.All() {
		if chosen.Has(checker.Name) && len(checker.Programs) > 0 {
			all = append(all, Examination{What: "the check " + checker.Name, Problem: checkers.Examine(ctx, checker), Optional: true})
		}
	}
	return all
}

// examineCrossCompilers looks for that of each other architecture which the settings allow, and for Rust's.
func examineCrossCompilers(ctx context.Context, c *config.Config) []Examination {
	choice, err := targets.ParseTargets(c.Build.Targets)
	if err != nil {
		return []Examination{{What: "the targets", Problem: err}}
	}
	main := kbuild.Target{Arch: kbuild.DefaultArch, Make: c.Build.Make}
	var all []Examination
	for _, arch := range kbuild.Arches {
		if arch.Dir == main.Arch.Dir || !choice.Allows(arch) {
			continue
		}
		e := Examination{What: "a compiler for " + arch.Name, Package: arch.Package, Optional: !choice.NamesArch(arch)}
		if target, err := main.For(ctx, kbuild.Variant{Arch: arch}); err != nil {
			e.Problem = fmt.Errorf("changes to %s will be listed as unchecked (apt-get install %s)", arch.Dir, arch.Package)
		} else {
			e.What += ", " + kbuild.Tools(target.Make)[0].Name
		}
		all = append(all, e)
	}
	if choice.Configs {
		_, err := main.For(ctx, kbuild.Variant{Arch: main.Arch, Rust: true})
		all = append(all, Examination{What: "a toolchain for Rust", Problem: err, Optional: true})
	}
	return all
}

// neededTools lists each program once. The compiler comes first.
func neededTools(c *config.Config) []kbuild.Tool {
	tools := kbuild.Tools(c.Build.Make)
	for _, p := range c.Profiles {
		tools = append(tools, kbuild.Tools(slices.Concat(c.Build.Make, p.Make))...)
	}
	tools = append(tools, kbuild.Tool{Name: "git", Package: "git"}, kbuild.Tool{Name: "bwrap", Package: "bubblewrap"})

	var distinct []kbuild.Tool
	seen := map[string]bool{}
	for _, tool := range tools {
		if !seen[tool.Name] {
			seen[tool.Name] = true
			distinct = append(distinct, tool)
		}
	}
	return distinct
}

func examineTool(tool kbuild.Tool) Examination {
	e := Examination{What: tool.Name, Package: tool.Package}
	if _, err := exec.LookPath(tool.Name); err != nil {
		e.Problem = errors.New("not on PATH")
	}
	return e
}

func examineHeader(ctx context.Context, compiler string, header kbuild.Tool) Examination {
	e := Examination{What: "<" + header.Name + ">", Package: header.Package}
	cmd := exec.CommandContext(ctx, compiler, "-E", "-x", "c", "-")
	cmd.Stdin = strings.NewReader("#include <" + header.Name + ">\n")
	if err := cmd.Run(); err != nil {
		e.Problem = errors.New("the compiler does not find it")
	}
	return e
}

func examineSandbox(ctx context.Context) Examination {
	e := Examination{What: "the sandbox"}
	if _, err := sandbox.New(ctx, sandbox.DefaultLimits); err != nil {
		e.Problem = fmt.Errorf("%w; it needs bubblewrap 0.8 and the right to make user namespaces", err)
	}
	return e
}

func examineCache(c *config.Config) Examination {
	cache, err := bot.CacheDir(c)
	if err == nil {
		err = writable(cache)
	}
	return Examination{What: "the cache, " + cache, Problem: err}
}

func writable(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}
