package review

import (
	"context"
	"slices"
	"strings"

	"kvet/bot/review/csource"
	"kvet/bot/review/kbuild"
)

// nominateByBuildFiles nominates the objects that a changed Makefile or option adds, removes or
// compiles differently.
func (c *comparison) nominateByBuildFiles(ctx context.Context) error {
	w := folderWalk{comparison: c, room: c.room.headers * compilerCost, seen: map[string]bool{}}
	for _, change := range c.changes {
		if kbuild.IsMakefile(change.Path) {
			if err := w.fromMakefile(ctx, change.Path, change.Path); err != nil {
				return err
			}
		}
	}
	const autoconf = "include/generated/autoconf.h"
	generated, err := c.before.kernel.GeneratedChanges(c.after.kernel)
	if err != nil {
		return err
	}
	if slices.Contains(generated, autoconf) {
		for _, option := range csource.Changed(c.before.kernel.Generated(autoconf), c.after.kernel.Generated(autoconf)) {
			for _, makefile := range c.search.MakefilesUsing(strings.TrimSuffix(option.Tokens[1], "_MODULE")) {
				if err := w.fromMakefile(ctx, makefile, c.cause()); err != nil {
					return err
				}
			}
		}
	}
	// The top Makefile and that of the architecture are read by no folder, but set every folder's flags.
	old, err := c.before.kernel.Root(ctx)
	if err != nil {
		return err
	}
	now, err := c.after.kernel.Root(ctx)
	if err != nil || old.SameSetting(now) {
		return c.after.attribute(err)
	}
	return w.walk(ctx, ".", c.cause(), true)
}

type folderWalk struct {
	*comparison
	room    int
	seen    map[string]bool
	leftOut []string
}

// mostFolders bounds the Makefiles read for one patch.
const mostFolders = 200

func (w *folderWalk) fromMakefile(ctx context.Context, makefile, cause string) error {
	if len(w.seen) >= mostFolders {
		w.leftOut = append(w.leftOut, makefile)
		w.note(cause)
		return nil
	}
	for _, d := range []*side{w.before, w.after} {
		readers, err := w.readersOf(ctx, d, makefile)
		if err != nil {
			return err
		}
		for _, f := range readers {
			if err := w.walk(ctx, f.Path, cause, strings.HasPrefix(makefile, "scripts/")); err != nil {
				return err
			}
		}
	}
	return nil
}

// walk compares a folder on the two sides, and the folders below that are entered differently, or
// with everywhere all of them. It goes to arch/x86 first, as the budget seldom lasts.
func (w *folderWalk) walk(ctx context.Context, start, cause string, everywhere bool) error {
	for todo := []string{start}; len(todo) > 0; {
		dir := todo[0]
		if todo = todo[1:]; w.seen[dir] {
			continue
		}
		if dir != start && (w.room <= 0 || len(w.seen) >= mostFolders) {
			w.leftOut = append(w.leftOut, dir+"/")
			continue
		}
		w.seen[dir] = true
		old, err := w.before.folder(ctx, dir)
		if err != nil {
			return err
		}
		now, err := w.after.folder(ctx, dir)
		if err != nil {
			return err
		}
		w.compareUnits(old, now)
		for _, sub := range now.Subdirs {
			same := func(f *kbuild.Folder) bool { return f.Path == sub.Path && f.SameSetting(sub) }
			switch {
			case !everywhere && slices.ContainsFunc(old.Subdirs, same):
			case strings.HasPrefix(sub.Path, "arch/"):
				todo = append([]string{sub.Path}, todo...)
			default:
				todo = append(todo, sub.Path)
			}
		}
	}
	w.note(cause)
	return nil
}

// folder returns the planned folder, or an empty one if this side does not enter it.
func (d *side) folder(ctx context.Context, dir string) (*kbuild.Folder, error) {
	folders, err := d.kernel.Along(ctx, dir)
	if n := slices.IndexFunc(folders, func(f *kbuild.Folder) bool { return f.Path == dir }); n >= 0 {
		return folders[n], nil
	}
	return &kbuild.Folder{}, d.attribute(err)
}

func (w *folderWalk) compareUnits(old, now *kbuild.Folder) {
	was := map[string]*kbuild.Unit{}
	for _, u := range old.Units {
		was[u.Object] = u
	}
	var added, altered []*kbuild.Unit
	for _, u := range now.Units {
		switch before := was[u.Object]; {
		case before == nil:
			added = append(added, u)
		case before.Command != u.Command || before.Linked != u.Linked || !slices.Equal(before.Sources, u.Sources):
			altered = append(altered, u)
		}
	}
	for _, u := range append(added, altered...) {
		if w.room > 0 || w.nominated[nomineeOf(u)] {
			w.room -= w.admit(u)
		} else {
			w.leftOut = append(w.leftOut, u.Source)
		}
	}
}

func (w *folderWalk) note(cause string) {
	if len(w.leftOut) > 0 {
		w.noteLeftOut(request{csource.Answer{Sources: w.leftOut}, cause, "or folders are built differently"})
	}
	w.leftOut = nil
}
