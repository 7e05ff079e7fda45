package review

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/conc/iter"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/summaries"
	"kvet/bot/review/plan"
	"kvet/objcheck"
	"kvet/rules"
)

// A memory gives the summaries of one kernel's objects. It takes them from the cache or from other
// workers, and compiles what is left.
type memory struct {
	*workspace
	kernel *kbuild.Kernel
	// program has no objects, and says how the kernel is built.
	program   rules.Program
	cache     summaries.Cache
	retention kbuild.Retention
	// settings is all that a summary depends on besides its object.
	settings string
	// start is the commit that a summary with other headers must come from, or from before.
	start *git.Commit

	mu     sync.Mutex
	known  map[*kbuild.Unit]recordName
	failed map[*kbuild.Unit]*kbuild.Output
}

type recordName struct {
	key, inputs string
	// similar means that the record was made with other headers.
	similar bool
}

// A likeness says which summaries will do for an object.
type likeness uint8

const (
	// exactly takes only one whose every input is as in this tree.
	exactly likeness = iota
	// bySource also takes one of the same source and command, from an earlier tree with other headers.
	// Some header that all sources include changes every day, and seldom alters an object. Such a summary
	// only helps to pick suspects, and no finding rests on it.
	bySource
)

// programHash tells one kvet from another, whose rules may find other things.
var programHash = sync.OnceValues(func() (string, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", err
	}
	defer program.Close()
	h := sha256.New()
	_, err = io.Copy(h, program)
	return string(h.Sum(nil)), err
})

func (w *workspace) newMemory(ctx context.Context, t git.Tree, start *git.Commit, retention kbuild.Retention) (*memory, error) {
	k, err := w.kernel(ctx, t)
	if err != nil {
		return nil, err
	}
	kvet, err := programHash()
	if err != nil {
		return nil, err
	}
	p := w.newProgram(k)
	m := &memory{
		workspace: w,
		kernel:    k,
		program:   p,
		cache:     summaries.NewCache(w.options.Cache),
		retention: retention,
		start:     start,
		settings:  fmt.Sprintln(kvet, p.Machine, p.Mitigations, p.Tables, p.SectionPerAnnotation, p.NoinstrValidation, p.Modpost),
		known:     map[*kbuild.Unit]recordName{},
		failed:    map[*kbuild.Unit]*kbuild.Output{},
	}
	return m, nil
}

// trust lets later scans use the summaries that are made in a commit, where their headers differ.
func (m *memory) trust(c *git.Commit) error {
	return m.cache.Trust(c.Tree.Hash.String(), c.Committer.When)
}

// isFromBefore reports whether an entry was made in a trusted tree that cannot have seen the change yet.
func (m *memory) isFromBefore(e *summaries.Entry) bool {
	const oldest = 30 * 24 * time.Hour
	date, trusted := m.cache.Trusted(e.Tree)
	age := m.start.Committer.When.Sub(date)
	return trusted && age < oldest && (age > 0 || e.Tree == m.start.Tree.Hash.String())
}

func (m *memory) key(u *kbuild.Unit) string { return m.kernel.Request(u, m.settings) }

// units returns those of the choices that the kernel has.
func (m *memory) units(ctx context.Context, choices []plan.Choice) ([]*kbuild.Unit, error) {
	var dirs []string
	for _, c := range choices {
		dirs = append(dirs, c.Dir+"/")
	}
	if err := m.kernel.PlanAlong(ctx, dirs); err != nil {
		return nil, err
	}
	var units []*kbuild.Unit
	for _, c := range choices {
		u, err := m.kernel.Unit(ctx, c.Dir, c.Object)
		if err != nil {
			return nil, err
		}
		if u != nil {
			units = append(units, u)
		}
	}
	return units, nil
}

// lacking returns the units that have to be compiled, as neither the cache nor other workers have them.
func (m *memory) lacking(ctx context.Context, units []*kbuild.Unit, like likeness) ([]*kbuild.Unit, error) {
	missing := m.recall(units, like)
	if m.exchange == nil {
		return missing, nil
	}
	err := m.fetch(ctx, missing)
	return m.recall(missing, like), err
}

// learn sees to it that each of the units has a summary, or has failed to compile.
func (m *memory) learn(ctx context.Context, units []*kbuild.Unit) error {
	if m.exchange == nil || len(units) <= m.objectsPerBatch() {
		return m.compile(ctx, units, func() { m.meter.count(1) })
	}
	if err := m.spread(ctx, units); err != nil {
		return err
	}
	// What does not compile leaves no summary, and another worker's toolchain may not be this one's.
	return m.compile(ctx, m.recall(units, exactly), func() {})
}

// recall looks for the units in the cache, and returns those that it lacks.
func (m *memory) recall(units []*kbuild.Unit, like likeness) []*kbuild.Unit {
	units = slices.DeleteFunc(slices.Clone(units), m.isSettled)
	iter.Iterator[*kbuild.Unit]{MaxGoroutines: m.builder.Jobs}.ForEach(units, func(u **kbuild.Unit) {
		if name, found := m.find(*u, like); found {
			m.cache.Touch(name.key, name.inputs)
			m.note(*u, name)
		}
	})
	return slices.DeleteFunc(units, m.isSettled)
}

func (m *memory) isSettled(u *kbuild.Unit) bool {
	_, known := m.known[u]
	return known || m.failed[u] != nil
}

func (m *memory) note(u *kbuild.Unit, name recordName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known[u] = name
}

func (m *memory) find(u *kbuild.Unit, like likeness) (recordName, bool) {
	key := m.key(u)
	var similar recordName
	for _, inputs := range m.cache.Versions(key) {
		_, e, err := m.cache.Get(key, inputs)
		switch {
		case err != nil: // a miss like any other
		case m.kernel.Fingerprint(e.InputNames()) == inputs:
			return recordName{key: key, inputs: inputs}, true
		case like == bySource && similar.key == "" && !u.Generated() && m.isFromBefore(e) && m.sumSources(e) == e.Sources:
			similar = recordName{key: key, inputs: inputs, similar: true}
		}
	}
	return similar, similar.key != ""
}

// sumSources sums up an entry's sources as they are for this kernel. The key covers only the first, which may include others.
func (m *memory) sumSources(e *summaries.Entry) string {
	sources := slices.DeleteFunc(e.Read(), func(file string) bool {
		return !strings.HasSuffix(file, ".c") && !strings.HasSuffix(file, ".S")
	})
	return m.kernel.Fingerprint(sources)
}

// compile summarises the units on this machine, and calls done after each.
func (m *memory) compile(ctx context.Context, units []*kbuild.Unit, done func()) error {
	return m.kernel.Stream(ctx, units, m.retention, func(out *kbuild.Output, inputs []string) error {
		defer done()
		if out.Failed() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.failed[out.Unit] = out
			return nil
		}
		var record summaries.Record
		err := catchingBugs(func() (err error) {
			record, err = m.summarise(out, inputs)
			return err
		})
		if err != nil {
			return err
		}
		if err := m.cache.Put(record); err != nil {
			return fmt.Errorf("the cache: %w", err)
		}
		m.note(out.Unit, recordName{key: record.Key, inputs: record.Inputs})
		if m.exchange == nil {
			return nil
		}
		return m.exchange.Publish(ctx, []summaries.Record{record})
	})
}

func (m *memory) summarise(out *kbuild.Output, inputs []string) (summaries.Record, error) {
	u := out.Unit
	var o *objcheck.Object
	if u.Linked {
		var err error
		o, err = parseObject(out)
		if err != nil {
			return summaries.Record{}, err
		}
	}
	program := m.program
	program.SourceOf = func(string) []byte { return m.kernel.Tree.Read(u.Source) }
	s := program.Summarise(o, u.Module, compilationOf(out), rules.Validation{Object: o, Log: out.Validation.Log})
	for n, d := range s.Defines { // objtool needs no link to know those on its list
		s.Defines[n].DeadEnd = d.DeadEnd && !m.kernel.ListsNoReturn(d.Name)
	}
	s.Trouble = out.Validation.Trouble
	if out.Validation.Ran && s.Trouble != "" { // or else it holds for every object
		s.Trouble = u.Object + ": " + s.Trouble
	}
	e := summaries.Entry{Summary: s, Inputs: strings.Join(inputs, "\n"), Tree: m.kernel.Tree.Hash.String()}
	e.Sources = m.sumSources(&e)
	data, err := e.Encode()
	return summaries.Record{Key: m.key(u), Inputs: m.kernel.Fingerprint(inputs), Data: data}, err
}

// entry returns the summary of a unit that has one.
func (m *memory) entry(ctx context.Context, u *kbuild.Unit) (*summaries.Entry, error) {
	name := m.known[u]
	if _, e, err := m.cache.Get(name.key, name.inputs); err == nil {
		return e, nil
	}
	// Other processes have pushed it out of the cache.
	if err := m.compile(ctx, []*kbuild.Unit{u}, func() {}); err != nil {
		return nil, err
	}
	name = m.known[u]
	_, e, err := m.cache.Get(name.key, name.inputs)
	return e, err
}
