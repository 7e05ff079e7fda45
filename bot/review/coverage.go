package review

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kvet/bot/review/csource"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/objcheck"
	"kvet/rules"
)

// Prose reports whether the file is for people to read, so that there is nothing in it to check.
func Prose(file string) bool {
	base := path.Base(file)
	return (strings.HasPrefix(file, "Documentation/") || strings.HasPrefix(file, "LICENSES/") || strings.HasPrefix(file, "Next/")) && !kbuild.IsKconfig(file) ||
		slices.Contains([]string{".rst", ".md"}, path.Ext(file)) || strings.HasPrefix(base, ".") ||
		slices.Contains([]string{"MAINTAINERS", "CREDITS", "COPYING", "README", "TODO", "localversion-next"}, base)
}

// sortOut keeps the changes that can alter an x86-64 object, and lists the rest as unchecked.
func sortOut(changes []repo.Change) (kept []repo.Change, unchecked []Unchecked) {
	for _, change := range changes {
		switch file := change.Path; {
		case Prose(file):
		case csource.Searched(path.Dir(file)) || kbuild.IsKconfig(file) && !strings.HasPrefix(file, "arch/"):
			kept = append(kept, change)
		case strings.HasPrefix(file, "arch/"):
			unchecked = append(unchecked, Unchecked{File: file, Reason: "not built for x86-64"})
		default:
			unchecked = append(unchecked, Unchecked{File: file, Reason: "no part of the kernel's objects"})
		}
	}
	return kept, unchecked
}

// noteCoverage lists what changed and was not compiled, with the reason.
func (c *comparison) noteCoverage(ctx context.Context) error {
	note := func(file, reason string) { c.unchecked = append(c.unchecked, Unchecked{File: file, Reason: reason}) }
	for _, failure := range c.before.failures {
		if c.after.failed(failure.Object) && c.standIns[failure.Object] == nil {
			_, _, message := rules.FirstError(failure.Log)
			note(failure.Source, "does not compile even before the patch: "+message)
		}
	}
	if m := c.after.pass.Mitigations; !m.IBT || !m.SLS {
		note(".config", "the configuration lacks IBT or SLS, so the rule for it did not run; it has: "+strings.Join(m.Names(), ", "))
	}
	listed := map[string]bool{}
	for _, u := range c.unchecked {
		listed[u.File] = true
	}
	c.noteGaps()
	for _, change := range c.changes {
		switch file := change.Path; {
		case !change.New.Exists(), listed[file]:
		case c.after.used(file):
			if err := c.noteInactive(ctx, file); err != nil {
				return err
			}
		case path.Ext(file) == ".h" && !c.codeChanged(file):
		default:
			reason, err := c.whyUnbuilt(ctx, file)
			if err != nil {
				return err
			}
			if reason != "" {
				c.unchecked = append(c.unchecked, Unchecked{File: file, Reason: reason, unbuilt: true})
			}
		}
	}
	return nil
}

// noteGaps lists the code that cannot be decoded, unless the same bytes could not be before.
func (c *comparison) noteGaps() {
	content := func(g objcheck.Gap) string { return string(g.Section.Data[g.Offset:][:g.Size]) }
	for _, o := range c.after.pass.Program.Objects {
		known := map[string]int{}
		if old := c.before.objects[o.Name]; old != nil {
			for _, gap := range old.Gaps {
				known[content(gap)]++
			}
		}
		for _, gap := range o.Gaps {
			if known[content(gap)]--; known[content(gap)] < 0 {
				c.unchecked = append(c.unchecked, Unchecked{File: c.after.outputs[o.Name].Unit.Source, Reason: gap.String()})
				break // one is enough to say that the file is not fully checked
			}
		}
	}
}

// whyUnbuilt says why no object read the file, or "" if the build read it in another way.
func (c *comparison) whyUnbuilt(ctx context.Context, file string) (string, error) {
	config := "x86-64 " + c.builder.ConfigName()
	switch ext := path.Ext(file); {
	case kbuild.IsKconfig(file), strings.HasPrefix(file, "arch/x86/entry/syscalls/"):
		return "", nil
	case kbuild.IsMakefile(file):
		readers, err := c.readersOf(ctx, c.after, file)
		if len(readers) > 0 || file == "Makefile" || file == "arch/x86/Makefile" {
			return "", err
		}
	case strings.HasSuffix(file, ".lds.S") || strings.HasSuffix(file, ".lds.h"):
		return "a linker script, and nothing is linked", nil
	case ext == ".rs":
		return "Rust is not compiled", nil
	case ext == ".h":
		return "no object that was compiled for " + config + " includes it", nil
	case !kbuild.IsCode(file), strings.HasPrefix(file, "scripts/"):
		return "no part of the kernel's objects", nil
	case c.after.kernel.PreparedFrom(file):
		return "", nil
	}
	return "not built into vmlinux or a module by " + config, nil
}

// noteInactive asks the preprocessor about the conditional branches in which code changed.
func (c *comparison) noteInactive(ctx context.Context, file string) error {
	if !kbuild.IsCode(file) {
		return nil
	}
	text := c.after.kernel.Tree.Read(file)
	all := csource.ChangedBranches(c.before.kernel.Tree.Read(file), text)
	inactive, asked := slices.DeleteFunc(slices.Clone(all), func(b csource.Branch) bool {
		return !slices.ContainsFunc(strings.Fields(b.Needs), func(option string) bool { return !c.after.kernel.Enabled(option) })
	}), 0
	const mostAsked = 3
	for _, object := range slices.Sorted(maps.Keys(c.after.outputs)) {
		out := c.after.outputs[object]
		if len(inactive) == 0 || asked == mostAsked || out.Failure != "" || !slices.Contains(out.Read(), file) {
			continue
		}
		macros, ok, err := c.after.kernel.Macros(ctx, out.Unit, file, csource.Probe(text, all))
		if err != nil {
			return err
		}
		if ok {
			asked++
			inactive = slices.DeleteFunc(inactive, func(b csource.Branch) bool { return bytes.Contains(macros, []byte(b.Marker())) })
		}
	}
	if asked == 0 || len(inactive) == 0 {
		return nil
	}
	reason := fmt.Sprintf("code changed under %.60q at line %d, which is inactive in this configuration", inactive[0].Directive, inactive[0].Line)
	if len(inactive) > 1 {
		reason += fmt.Sprintf(", as are %d more such branches", len(inactive)-1)
	}
	c.unchecked = append(c.unchecked, Unchecked{File: file, Reason: reason})
	return nil
}
