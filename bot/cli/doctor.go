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
	"kvet/bot/review/kbuild"
	"kvet/bot/review/sandbox"
	"kvet/config"
)

// An Examination is one thing that kvet needs, and what to do if it is missing.
type Examination struct {
	What    string
	Problem error
	Package string // of Debian's, that would mend it
}

// Examine looks for all that a review needs.
func Examine(ctx context.Context, c *config.Config) []Examination {
	var all []Examination
	tools := kbuild.Tools(c.Build.Make)
	compiler := tools[0].Name
	for _, p := range c.Profiles {
		tools = append(tools, kbuild.Tools(slices.Concat(c.Build.Make, p.Make))...)
	}
	for _, tool := range append(tools, kbuild.Tool{Name: "git", Package: "git"}, kbuild.Tool{Name: "bwrap", Package: "bubblewrap"}) {
		if slices.ContainsFunc(all, func(e Examination) bool { return e.What == tool.Name }) {
			continue
		}
		e := Examination{What: tool.Name, Package: tool.Package}
		if _, err := exec.LookPath(tool.Name); err != nil {
			e.Problem = errors.New("not on PATH")
		}
		all = append(all, e)
	}
	// The kernel's host programs need these.
	for _, header := range []kbuild.Tool{{Name: "stdio.h", Package: "libc6-dev"}, {Name: "gelf.h", Package: "libelf-dev"}, {Name: "openssl/evp.h", Package: "libssl-dev"}} {
		e := Examination{What: "<" + header.Name + ">", Package: header.Package}
		cmd := exec.CommandContext(ctx, compiler, "-E", "-x", "c", "-")
		if cmd.Stdin = strings.NewReader("#include <" + header.Name + ">\n"); cmd.Run() != nil {
			e.Problem = errors.New("the compiler does not find it")
		}
		all = append(all, e)
	}
	_, err := sandbox.New(ctx, sandbox.DefaultLimits)
	if err != nil {
		err = fmt.Errorf("%w; it needs bubblewrap 0.8 and the right to make user namespaces", err)
	}
	all = append(all, Examination{What: "the sandbox", Problem: err})
	cache, err := bot.CacheDir(c)
	if err == nil {
		err = writable(cache)
	}
	return append(all, Examination{What: "the cache, " + cache, Problem: err})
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
