package review

import (
	"context"
	"fmt"
	"slices"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/summaries"
	"kvet/bot/review/plan"
)

// An Exchange lets several processes share the compiling of one scan. All that goes between them is
// summaries, which are named by their inputs, so it does not matter who made one or how often.
type Exchange interface {
	// Fetch returns all records of the keys.
	Fetch(ctx context.Context, keys []string) ([]summaries.Record, error)
	Publish(ctx context.Context, records []summaries.Record) error
	// Spread has each batch done, by own or by Summarise in another process, and calls finished after each.
	Spread(ctx context.Context, batches []Batch, own func(context.Context, Batch) error, finished func(Batch)) error
}

// A Batch is some objects of one tree that are to be summarised.
type Batch struct {
	// Profile names the target.
	Profile string
	// Trusted and Tree are hashes of git trees.
	Trusted, Tree string
	Objects       []plan.Choice
}

// batchSize is the least number of objects in a full batch. One batch is what a worker that dies can lose.
const batchSize = 16

// objectsPerBatch keeps all cores of a machine like this one busy, as a worker does one batch at a time.
func (m *memory) objectsPerBatch() int { return max(batchSize, 4*m.builder.Jobs) }

// Summarise does a batch for a scan that another process leads, and publishes the result.
func (rv Reviewer) Summarise(ctx context.Context, r *git.Repo, b Batch) error {
	n := slices.IndexFunc(rv.Targets, func(t kbuild.Target) bool { return t.Name == b.Profile })
	if n < 0 {
		return fmt.Errorf("this worker's config has no profile %q", b.Profile)
	}
	trusted, err := r.TreeNamed(b.Trusted)
	if err != nil {
		return err
	}
	tree, err := r.TreeNamed(b.Tree)
	if err != nil {
		return err
	}
	w := rv.newWorkspace(rv.Targets[n], trusted, plan.Limits{})
	defer w.close()
	// A worker only compiles, so it is spared the index of the source.
	w.builder, err = w.openBuilder(ctx)
	if err != nil {
		return err
	}
	m, err := w.newMemory(ctx, tree, nil, kbuild.DropObjects)
	if err != nil {
		return err
	}
	return catchingBugs(func() error { return m.doBatch(ctx, b) })
}

// doBatch publishes what this machine remembers of a batch, and what it then compiles.
func (m *memory) doBatch(ctx context.Context, b Batch) error {
	units, err := m.units(ctx, b.Objects)
	if err != nil {
		return err
	}
	missing := m.recall(units, exactly)
	var records []summaries.Record
	for _, u := range units {
		if name, known := m.known[u]; known {
			record, _, err := m.cache.Get(name.key, name.inputs)
			if err != nil {
				return err
			}
			records = append(records, record)
		}
	}
	if err := m.exchange.Publish(ctx, records); err != nil {
		return err
	}
	return m.compile(ctx, missing, func() {})
}

// fetch brings into the cache what other processes have made of the units.
func (m *memory) fetch(ctx context.Context, units []*kbuild.Unit) error {
	const keysAtOnce = 512
	for some := range slices.Chunk(units, keysAtOnce) {
		var keys []string
		for _, u := range some {
			keys = append(keys, m.key(u))
		}
		records, err := m.exchange.Fetch(ctx, keys)
		if err != nil {
			return err
		}
		// A key may have more versions than the cache keeps, so each is tried as it comes.
		byKey := map[string][]summaries.Record{}
		for _, record := range records {
			byKey[record.Key] = append(byKey[record.Key], record)
		}
		for _, key := range keys {
			if err := m.keepBest(byKey[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepBest stores the record that fits this tree, or failing that all of them.
func (m *memory) keepBest(records []summaries.Record) error {
	for _, record := range records {
		e, err := summaries.Decode(record.Data)
		if err == nil && m.kernel.Fingerprint(e.InputNames()) == record.Inputs {
			return m.cache.Put(record)
		}
	}
	for _, record := range records {
		if err := m.cache.Put(record); err != nil {
			return err
		}
	}
	return nil
}

// spread shares the units among all workers, and fetches what they have made.
func (m *memory) spread(ctx context.Context, units []*kbuild.Unit) error {
	var batches []Batch
	for some := range slices.Chunk(units, m.objectsPerBatch()) {
		b := Batch{Profile: m.target.Name, Trusted: m.base.Hash.String(), Tree: m.kernel.Tree.Hash.String()}
		for _, u := range some {
			b.Objects = append(b.Objects, plan.ChoiceOf(u))
		}
		batches = append(batches, b)
	}
	finished := func(b Batch) { m.meter.count(len(b.Objects)) }
	if err := m.exchange.Spread(ctx, batches, m.doBatch, finished); err != nil {
		return err
	}
	return m.fetch(ctx, m.recall(units, exactly))
}
