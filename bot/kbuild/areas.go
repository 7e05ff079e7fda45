package kbuild

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
)

var unbuilt = regexp.MustCompile(`^(Documentation|tools/(perf|testing)|arch/[^/]+/boot/dts)/`)

// checkedOut spares the checkout the third of the kernel's files that no object is made from.
func checkedOut(name string) bool { return !unbuilt.MatchString(name) || IsKconfig(name) }

// Most of a kernel is drivers, file systems and architectures, which are checked out an area at a
// time, when first built.
const everyArea = "*"

var deferred = regexp.MustCompile(`^(?:drivers|sound|fs|net|arch)/[^/]+/`)

// area returns the deferred area that the file is in, or "".
func area(name string) string {
	if IsKconfig(name) || IsMakefile(name) && !strings.HasSuffix(name, "/") {
		return ""
	}
	return deferred.FindString(name)
}

func (c *checkout) has(area string) bool {
	return area == "" || slices.Contains(c.state.Areas, area) || slices.Contains(c.state.Areas, everyArea)
}

func (c *checkout) widen(ctx context.Context, t git.Tree, areas []string, progress func(string, int, int)) error {
	for _, wanted := range areas {
		if c.has(wanted) {
			continue
		}
		var names []string
		for f := range t.Files(path.Clean(strings.TrimPrefix(wanted, everyArea)), nil) {
			if checkedOut(f.Path) && !c.has(area(f.Path)) {
				names = append(names, f.Path)
			}
		}
		if err := errors.Join(c.write(ctx, t, names, false, progress), t.Repo.Err()); err != nil {
			return err
		}
		c.state.Areas = append(c.state.Areas, wanted)
		if err := c.save(c.state.Base, c.state.Dirty); err != nil {
			return err
		}
	}
	return nil
}
