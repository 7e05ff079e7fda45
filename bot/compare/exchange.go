package compare

import (
	"context"
	"slices"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/summaries"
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
	// Profile names the target, and Variant a further one that derives from it.
	Profile string
	Variant string `json:",omitempty"`
	// Trusted and Tree are hashes of git trees.
	Trusted, Tree string
	Objects       []plan.Unit
}

// objectsPerBatch keeps all cores of a machine like this one busy. One batch is what a worker that dies can lose.
func (m *memory) objectsPerBatch() int { return max(16, 4*m.builder.Kbuild.Jobs) }

// Summarise does a batch for a scan that another process leads, and publishes the result.
func (b *Builder) Summarise(ctx context.Context, t git.Tree, batch Batch) error {
	// A worker only compiles, so it is spared the index of the source.
	if err := b.open(ctx); err != nil {
		return err
	}
	k, err := b.Kbuild.Kernel(ctx, t)
	if err != nil {
		return err
	}
	m, err := b.newMemory(k, Request{Everything: true, Share: true})
	if err != nil {
		return err
	}
	return m.doBatch(ctx, batch)
}

// doBatch publishes what this machine remembers of a batch, and what it then compiles.
func (m *memory) doBatch(ctx context.Context, b Batch) error {
	units, err := unitsIn(ctx, m.kernel, b.Objects)
	if err != nil {
		return err
	}
	missing := m.recall(units)
	var records []summaries.Record
	for _, u := range units {
		if record, _, err := m.cache.Get(m.known[u].key, m.known[u].inputs); err == nil {
			records = append(records, record)
		}
	}
	if err := m.exchange.Publish(ctx, records); err != nil {
		return err
	}
	return m.compile(ctx, missing, 0)
}

// fetch brings into the cache what other processes have made of the units from the same inputs.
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
		for _, record := range records {
			e, err := summaries.Decode(record.Data)
			if err != nil || m.kernel.Fingerprint(e.Inputs()) != record.Inputs {
				continue
			}
			if err := m.cache.Put(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// spread shares the units among all workers, and fetches what they have made.
func (m *memory) spread(ctx context.Context, units []*kbuild.Unit) error {
	b := m.builder
	batch := Batch{Profile: b.Target.Name, Variant: b.variant, Trusted: b.shared.base.Hash.String(), Tree: m.kernel.Tree.Hash.String()}
	var batches []Batch
	for some := range slices.Chunk(units, m.objectsPerBatch()) {
		batch.Objects = namesOf(some)
		batches = append(batches, batch)
	}
	finished := func(done Batch) { b.shared.Meter.Count(len(done.Objects)) }
	if err := m.exchange.Spread(ctx, batches, m.doBatch, finished); err != nil {
		return err
	}
	return m.fetch(ctx, m.recall(units))
}
