package kbuild

import (
	"slices"
	"sync"
)

// Each tree of a series asks for the same directories, and nearly always gets the same answers. Reading
// those from the cache again would take longer than all else that kvet does for a small patch.

// A knownPlan is the latest that a builder has read for one request.
type knownPlan struct {
	entry
	dir Dir
}

// knownPlans are by their key in the cache.
type knownPlans struct {
	mu    sync.Mutex
	plans map[string]*knownPlan
}

// mostKnownPlans is more than a series asks for. A scan may ask for thousands, and for most of them only twice.
const mostKnownPlans = 512

// remember keeps a directory that has just been planned from the entry.
func (b *knownPlans) remember(key string, e entry, d *Dir) {
	if slices.Contains(d.arguments, apart) { // its units also depend on what their sources say
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.plans == nil {
		b.plans = map[string]*knownPlan{}
	}
	if len(b.plans) >= mostKnownPlans && b.plans[key] == nil {
		return
	}
	known := &knownPlan{entry: e}
	known.dir.copyFrom(d)
	b.plans[key] = known
}

// recall plans the directory from memory, if that plan's inputs are as they are for the kernel.
func (b *knownPlans) recall(k *Kernel, key string, d *Dir) bool {
	b.mu.Lock()
	known := b.plans[key]
	b.mu.Unlock()
	if known == nil || !k.cache.fits(known.entry) {
		return false
	}
	d.copyFrom(&known.dir)
	return true
}

// copyFrom gives d units and subdirectories of its own, as each kernel goes on to plan those by itself.
func (d *Dir) copyFrom(planned *Dir) {
	*d = *planned
	d.Units = copies(planned.Units)
	d.Subdirs = copies(planned.Subdirs)
	for _, u := range d.Units {
		u.Dir = d
	}
}

func copies[T Unit | Dir](originals []*T) []*T {
	var all []*T
	for _, original := range originals {
		all = append(all, new(*original))
	}
	return all
}
