package review

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"kvet/bot/review/csource"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
)

// An assembly file takes a fraction of the time of a C file.
const assemblyCost, compilerCost = 1, 8

// prioritise puts first the changes that the rules are most likely to find fault with: assembly,
// inline assembly and arch/x86.
func (c *comparison) prioritise() {
	if len(c.changes) == 1 {
		return
	}
	rank := map[string]int{}
	for _, change := range c.changes {
		rank[change.Path] = 4
	}
	inline := slices.Concat(c.search.FilesWith("asm"), c.search.FilesWith("__asm__"))
	for _, name := range inline {
		rank[name] = 2
	}
	for name := range rank {
		if csource.IsAssembly(name) {
			rank[name] = 0
		}
		if strings.HasPrefix(name, "arch/x86/") {
			rank[name]--
		}
	}
	slices.SortStableFunc(c.changes, func(a, b repo.Change) int { return rank[a.Path] - rank[b.Path] })
}

const outOfBudget = "not compiled, as the object budget ran out"

// nominateSources nominates what is built from each changed file, on either side.
func (c *comparison) nominateSources(ctx context.Context) error {
	room, tries := c.room.sources*compilerCost, c.room.sources*8
	for _, change := range c.changes {
		if kbuild.IsMakefile(change.Path) || kbuild.IsKconfig(change.Path) || path.Ext(change.Path) == ".h" {
			continue
		}
		if tries--; room <= 0 || tries < 0 {
			c.unchecked = append(c.unchecked, Unchecked{File: change.Path, Reason: outOfBudget})
			continue
		}
		for _, d := range []*side{c.before, c.after} {
			if !d.kernel.Tree.Lookup(change.Path).Exists() {
				continue
			}
			units, err := c.unitsOf(ctx, d, change.Path, includeDepth)
			if err != nil {
				return err
			}
			for _, u := range units {
				room -= c.admit(u)
			}
		}
	}
	return nil
}

const includeDepth = 2

// unitsOf returns what is built from the file, and from the sources that #include it.
func (c *comparison) unitsOf(ctx context.Context, d *side, file string, depth int) ([]*kbuild.Unit, error) {
	units, err := c.builtFrom(ctx, d, file)
	if err != nil || depth == 0 {
		return units, d.attribute(err)
	}
	for _, includer := range c.search.Includers(file) {
		more, err := c.unitsOf(ctx, d, includer, depth-1)
		if err != nil {
			return nil, err
		}
		if units = append(units, more...); len(units) > c.room.symbols {
			break
		}
	}
	return units, nil
}

// builtFrom looks in the folders on the way to the file, then beside them, then wherever a Makefile
// names its object: arch/x86/kvm builds the sources in virt/kvm.
func (c *comparison) builtFrom(ctx context.Context, d *side, file string) ([]*kbuild.Unit, error) {
	folders, err := d.kernel.Along(ctx, file)
	if units := kbuild.BuiltFrom(folders, file); units != nil || err != nil {
		return units, err
	}
	if folders, err = d.kernel.Around(ctx, file); err != nil {
		return nil, err
	}
	if units := kbuild.BuiltFrom(folders, file); units != nil {
		return units, nil
	}
	object := strings.TrimSuffix(path.Base(file), path.Ext(file)) + ".o"
	makefiles := c.search.MakefilesNaming(object)
	const few = 4
	for _, makefile := range makefiles {
		// A name like core.o is in hundreds of Makefiles, nearly all of which mean their own.
		qualified := []byte(path.Base(path.Dir(file)) + "/" + object)
		if len(makefiles) > few && path.Dir(makefile) != path.Dir(file) && !bytes.Contains(d.kernel.Tree.Read(makefile), qualified) {
			continue
		}
		readers, err := c.readersOf(ctx, d, makefile)
		if err != nil {
			return nil, err
		}
		folders = append(folders, readers...)
	}
	return kbuild.BuiltFrom(folders, file), nil
}

// readersOf returns the folders whose Makefile is, or includes, the named one.
func (c *comparison) readersOf(ctx context.Context, d *side, makefile string) ([]*kbuild.Folder, error) {
	places := []string{makefile}
	if !strings.HasPrefix(makefile, "scripts/") {
		const mostIncluders = 8
		includers := c.search.MakefilesNaming(path.Base(makefile))
		places = append(places, includers[:min(len(includers), mostIncluders)]...)
	}
	var readers []*kbuild.Folder
	for _, place := range places {
		folders, err := d.kernel.Around(ctx, place)
		if err != nil {
			return nil, d.attribute(err)
		}
		for _, f := range folders {
			if slices.Contains(f.Makefiles, makefile) && !slices.Contains(readers, f) {
				readers = append(readers, f)
			}
		}
	}
	return readers, nil
}

// A request asks for the objects of some sources on behalf of a changed file.
type request struct {
	csource.Answer
	file string
	// relation completes "files that ..." in the report of what was left out. Without it there is no report.
	relation string
}

// grant nominates for each request in turn, so that none starves, until the budget is spent.
func (c *comparison) grant(ctx context.Context, requests []request, budget int) error {
	// Many sources turn out not to be built, and finding that out takes time too.
	room, tries := budget*compilerCost, budget*8+32
	for active := true; active; {
		active = false
		for n := range requests {
			r := &requests[n]
			if len(r.Sources) == 0 || room <= 0 || tries <= 0 {
				continue
			}
			units, err := c.unitsOf(ctx, c.after, r.Sources[0], 1)
			if err != nil {
				return err
			}
			active, r.Sources = true, r.Sources[1:]
			if len(units) == 0 {
				tries--
			}
			for _, u := range units {
				room -= c.admit(u)
			}
		}
	}
	for _, r := range requests {
		c.noteLeftOut(r)
	}
	return nil
}

// admit nominates a unit and returns what it costs.
func (c *comparison) admit(u *kbuild.Unit) int {
	if c.nominated[nomineeOf(u)] {
		return 0
	}
	if c.nominate(nomineeOf(u)); csource.IsAssembly(u.Source) {
		return assemblyCost
	}
	return compilerCost
}

func (c *comparison) noteLeftOut(r request) {
	if r.relation == "" || len(r.Sources) == 0 && !r.Partial {
		return
	}
	count := fmt.Sprint(len(r.Sources), " more")
	if r.Partial {
		count = "at least " + count
	}
	if len(r.Sources) == 0 {
		count = "more"
	}
	const named = 50
	c.unchecked = append(c.unchecked, Unchecked{
		File: r.file, LeftOut: r.Sources[:min(len(r.Sources), named)],
		Reason: fmt.Sprintf("the object budget ran out: %s files %s and were not compiled", count, r.relation),
	})
}

// question turns the changed parts of a header into what to search for.
func question(header string, before, after []byte) csource.Question {
	q := csource.Question{Origin: header}
	for _, it := range csource.Changed(before, after) {
		q.Names = append(q.Names, it.Names...)
		if it.Kind == csource.Expansion || len(it.Names) == 0 {
			q.Headers = []string{header}
		}
	}
	return q
}

// nominateHeaderUsers nominates what uses the changed parts of headers, generated ones included.
func (c *comparison) nominateHeaderUsers(ctx context.Context) error {
	var requests []request
	ask := func(file string, q csource.Question) {
		if len(q.Names)+len(q.Headers) > 0 {
			requests = append(requests, request{c.search.Users(q), file, "use what changed"})
		}
	}
	old, now := c.before.kernel, c.after.kernel
	for _, change := range c.changes {
		switch {
		case path.Ext(change.Path) != ".h":
		case len(requests) >= 2*c.room.headers: // more could not get an object each
			c.unchecked = append(c.unchecked, Unchecked{File: change.Path, Reason: outOfBudget})
		default:
			q := question(change.Path, old.Tree.Read(change.Path), now.Tree.Read(change.Path))
			if !change.Old.Exists() || !change.New.Exists() {
				q.Names, q.Headers = nil, []string{change.Path}
			}
			ask(change.Path, q)
		}
	}
	generated, err := old.GeneratedChanges(now)
	for _, header := range generated {
		q := question(header, old.Generated(header), now.Generated(header))
		for n, name := range q.Names {
			q.Names[n] = strings.TrimSuffix(name, "_MODULE")
		}
		q.Origin = c.cause()
		ask(c.cause(), q)
	}
	if err != nil {
		return err
	}
	return c.grant(ctx, requests, c.room.headers)
}

// cause returns the changed file that is most likely behind a change in configuration or generated headers.
func (c *comparison) cause() string {
	cause := c.changes[0].Path
	for _, change := range slices.Backward(c.changes) {
		if kbuild.IsKconfig(change.Path) {
			return change.Path
		}
		if c.after.kernel.PreparedFrom(change.Path) {
			cause = change.Path
		}
	}
	return cause
}

// nominateIncluders makes sure that a changed header is compiled at all, even if nothing uses the change.
func (c *comparison) nominateIncluders(ctx context.Context) error {
	var requests []request
	for _, change := range c.changes {
		if path.Ext(change.Path) == ".h" && len(requests) < c.room.headers/2+1 && change.New.Exists() && !c.after.used(change.Path) && c.codeChanged(change.Path) {
			requests = append(requests, request{Answer: c.search.Users(csource.Question{Headers: []string{change.Path}, Origin: change.Path})})
		}
	}
	return c.grant(ctx, requests, min(2*len(requests), c.room.headers))
}

func (c *comparison) codeChanged(file string) bool {
	return len(csource.Changed(c.before.kernel.Tree.Read(file), c.after.kernel.Tree.Read(file))) > 0
}
