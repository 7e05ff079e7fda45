package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sourcegraph/conc/iter"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/bot/locate/summaries"
	"kvet/rules"
)

// A memory gives the summaries of one kernel's objects. It takes from the cache or from other workers those whose
// every input is as in this kernel, and compiles the rest.
type memory struct {
	builder *Builder
	kernel  *kbuild.Kernel
	// program has no objects, and says how the kernel is built.
	program   rules.Program
	cache     *summaries.Cache
	exchange  Exchange // may be nil
	retention kbuild.Retention
	// settings is all that a summary depends on besides its object.
	settings string

	mu     sync.Mutex
	known  map[*kbuild.Unit]recordName
	failed map[*kbuild.Unit]*kbuild.Output
}

type recordName struct{ key, inputs string }

// AnnotationHeader is the file that says how a tree encodes annotations.
const AnnotationHeader = "include/linux/objtool.h"

// SectionPerAnnotation reports whether that header is of the earlier encoding.
func SectionPerAnnotation(header []byte) bool {
	return strings.Contains(string(header), ".discard.noendbr")
}

func (b *Builder) newMemory(k *kbuild.Kernel, r Request) (*memory, error) {
	options := b.shared.options
	config := k.Generated(".config")
	p := rules.Program{
		Machine:              b.Target.Arch.Machine,
		Mitigations:          rules.ConfiguredMitigations(string(config)),
		Tables:               options.Tables,
		SectionPerAnnotation: SectionPerAnnotation(k.Tree.Read(AnnotationHeader)),
		NoinstrValidation:    k.Enabled("NOINSTR_VALIDATION"),
		ObjtoolWerror:        k.Enabled("OBJTOOL_WERROR"),
	}
	kvet, err := kbuild.BuildID()
	m := &memory{
		builder:  b,
		kernel:   k,
		program:  p,
		cache:    b.shared.summaries,
		settings: fmt.Sprintln(string(kvet), p.Machine, p.Mitigations, p.Tables, p.SectionPerAnnotation, p.NoinstrValidation),
		known:    map[*kbuild.Unit]recordName{},
		failed:   map[*kbuild.Unit]*kbuild.Output{},
	}
	if r.Share {
		m.exchange = options.Exchange
	}
	if r.Everything { // a whole kernel's objects would fill the cache
		m.retention = kbuild.DropObjects
	}
	return m, err
}

func (m *memory) key(u *kbuild.Unit) string { return m.kernel.Request(u, m.settings) }

// unitsIn returns those that a kernel has.
func unitsIn(ctx context.Context, k *kbuild.Kernel, wanted []plan.Unit) ([]*kbuild.Unit, error) {
	var dirs []string
	for _, w := range wanted {
		if !kbuild.IsCheckDir(w.Dir) {
			dirs = append(dirs, w.Dir+"/")
		}
	}
	if err := k.Makefiles.PlanAlong(ctx, dirs); err != nil {
		return nil, err
	}
	var units []*kbuild.Unit
	for _, w := range wanted {
		u, err := k.Makefiles.Unit(ctx, w.Dir, w.Object)
		if err != nil {
			return nil, err
		}
		if u != nil {
			units = append(units, u)
		}
	}
	return units, nil
}

// learnBoth sees to it that each unit has a summary in both kernels, or has failed to compile.
func learnBoth(ctx context.Context, before, after *memory, wanted []plan.Unit) error {
	oldUnits, err := before.lacking(ctx, wanted)
	if err != nil {
		return err
	}
	newUnits, err := after.lacking(ctx, wanted)
	if err != nil {
		return err
	}
	meter := before.builder.shared.Meter
	defer meter.Within("compiling", len(oldUnits)+len(newUnits))()
	if err := learnTogether(ctx, before, after, oldUnits, newUnits); err != nil {
		return err
	}
	if err := before.learn(ctx, before.unsettled(oldUnits)); err != nil {
		return err
	}
	// Those that the change does not touch have just been made.
	newUnits = after.unsettled(newUnits)
	touched := after.recall(newUnits)
	meter.drop(len(newUnits) - len(touched))
	return after.learn(ctx, touched)
}

// learnTogether takes the units that one run of the compiler can make for both kernels.
func learnTogether(ctx context.Context, before, after *memory, oldUnits, newUnits []*kbuild.Unit) error {
	if before.retention == kbuild.DropObjects || before.isForWorkers(oldUnits) {
		return nil
	}
	sides := kbuild.Sides{Before: kbuild.Batch{Kernel: before.kernel, Units: oldUnits}, After: kbuild.Batch{Kernel: after.kernel, Units: newUnits}}
	return kbuild.StreamTogether(ctx, sides, func(k *kbuild.Kernel, out *kbuild.Output) error {
		defer before.builder.shared.Meter.Count(1)
		if k == before.kernel {
			return before.take(ctx, out)
		}
		return after.take(ctx, out)
	})
}

// lacking returns the units that have to be compiled, as neither the cache nor other workers have them.
func (m *memory) lacking(ctx context.Context, wanted []plan.Unit) ([]*kbuild.Unit, error) {
	units, err := unitsIn(ctx, m.kernel, wanted)
	if err != nil || m.exchange == nil {
		return m.recall(units), err
	}
	err = m.fetch(ctx, m.recall(units))
	return m.recall(units), err
}

// recall looks for the units in the cache, and returns those that it lacks.
func (m *memory) recall(units []*kbuild.Unit) []*kbuild.Unit {
	units = m.unsettled(units)
	iter.Iterator[*kbuild.Unit]{MaxGoroutines: m.builder.Kbuild.Jobs}.ForEach(units, func(u **kbuild.Unit) {
		key := m.key(*u)
		for _, inputs := range m.cache.Versions(key) {
			if e, err := m.cache.Entry(key, inputs); err == nil && m.kernel.Fingerprint(e.Inputs()) == inputs {
				m.cache.Touch(key, inputs)
				m.note(*u, recordName{key, inputs})
				return
			}
		}
	})
	return m.unsettled(units)
}

// unsettled leaves out the units that are known to have a summary, or not to compile.
func (m *memory) unsettled(units []*kbuild.Unit) []*kbuild.Unit {
	return slices.DeleteFunc(slices.Clone(units), func(u *kbuild.Unit) bool { return m.known[u].key != "" || m.failed[u] != nil })
}

func (m *memory) note(u *kbuild.Unit, name recordName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known[u] = name
}

// isForWorkers reports whether there are others, and enough units to share with them.
func (m *memory) isForWorkers(units []*kbuild.Unit) bool {
	return m.exchange != nil && len(units) > m.objectsPerBatch()
}

// learn has the units compiled, by other workers too if they are many.
func (m *memory) learn(ctx context.Context, units []*kbuild.Unit) error {
	if !m.isForWorkers(units) {
		return m.compile(ctx, units, 1)
	}
	if err := m.spread(ctx, units); err != nil {
		return err
	}
	// What does not compile leaves no summary, and another worker's toolchain may not be this one's.
	return m.compile(ctx, m.recall(units), 0)
}

// compile summarises the units on this machine. Each counts that much on the meter.
func (m *memory) compile(ctx context.Context, units []*kbuild.Unit, counts int) error {
	return kbuild.Stream(ctx, m.kernel, units, m.retention, func(_ *kbuild.Kernel, out *kbuild.Output) error {
		defer m.builder.shared.Meter.Count(counts)
		return m.take(ctx, out)
	})
}

// take remembers an output's summary, or its failure.
func (m *memory) take(ctx context.Context, out *kbuild.Output) error {
	if !out.Failed() {
		return CatchBugs(func() error { return m.keep(ctx, out) })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failed[out.Unit] = out
	return nil
}

// entry returns the summary of a unit, or nil if that does not compile.
func (m *memory) entry(ctx context.Context, u *kbuild.Unit) (*summaries.Entry, error) {
	if e, err := m.cache.Entry(m.known[u].key, m.known[u].inputs); err == nil || m.failed[u] != nil {
		return e, nil
	}
	// It has not been learned, or other processes have pushed it out of the cache.
	if err := m.compile(ctx, []*kbuild.Unit{u}, 0); err != nil || m.failed[u] != nil {
		return nil, err
	}
	return m.cache.Entry(m.known[u].key, m.known[u].inputs)
}

func namesOf(units []*kbuild.Unit) []plan.Unit {
	var names []plan.Unit
	for _, u := range units {
		names = append(names, locate.UnitOf(u))
	}
	return names
}
