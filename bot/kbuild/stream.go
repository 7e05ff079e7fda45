package kbuild

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/sourcegraph/conc/pool"

	"kvet/bot/git"
)

// Retention says what becomes of an object once it has been looked at.
type Retention uint8

// The kinds of retention.
const (
	KeepObjects Retention = iota
	DropObjects
)

// Compile compiles units of a kernel, or finds them in the cache.
func Compile(ctx context.Context, k *Kernel, units ...*Unit) ([]*Output, error) {
	outputs := make([]*Output, len(units))
	err := Stream(ctx, k, units, KeepObjects, func(n int, out *Output) error {
		out.Inputs = nil // which are many
		outputs[n] = out
		return nil
	})
	return outputs, err
}

// Stream is Compile, but it hands each output to use as soon as it is there, with the index of its unit.
// Several calls of use run at once.
func Stream(ctx context.Context, k *Kernel, units []*Unit, retention Retention, use func(int, *Output) error) error {
	var compilations []compilation
	for _, u := range units {
		compilations = append(compilations, compilation{k, u})
	}
	return k.builder.fill(ctx, k.Tree, compilations, retention, use)
}

// fill has the checkout hold one tree. Any other of the compilations must be one that canOverlay accepts.
func (b *Builder) fill(ctx context.Context, held git.Tree, compilations []compilation, retention Retention, use func(int, *Output) error) error {
	group := pool.New().WithMaxGoroutines(b.Jobs).WithContext(ctx).WithCancelOnError().WithFirstError()
	for n, c := range compilations {
		group.Go(func(ctx context.Context) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			out, found := c.cached()
			if !found {
				b.Progress("compiling "+c.unit.Object, n+1, len(compilations))
				scratch, err := b.scratch()
				if err != nil {
					return err
				}
				defer os.RemoveAll(scratch)
				if err := c.compile(ctx, out, scratch, held, retention); err != nil {
					return fmt.Errorf("compiling %s: %w", c.unit.Object, err)
				}
			}
			// What could not be read from the repository looked absent, and nothing may be remembered of that.
			if err := cmp.Or(c.readLogs(out), c.kernel.Tree.Repo.Err()); err != nil {
				return err
			}
			return use(n, out)
		})
	}
	return group.Wait()
}

// cached returns an output that is empty if it reports false.
func (c compilation) cached() (*Output, bool) {
	k := c.kernel
	key := c.objectKey()
	k.cache.mu.Lock()
	out := &Output{Unit: c.unit, Failure: k.cache.failures[key]}
	k.cache.mu.Unlock()
	e, found := k.cache.lookup(key)
	out.dir = e.dir
	for input := range listedInputs(e.list) {
		out.Inputs = append(out.Inputs, input)
	}
	return out, found || out.Failed()
}

func (c compilation) compile(ctx context.Context, out *Output, scratch string, held git.Tree, retention Retention) error {
	k := c.kernel
	key := c.objectKey()
	if !c.unit.IsScript() && !c.unit.IsHeaderTest() && c.unit.Check == "" { // which are no objects
		k.builder.compiled.Add(1)
	}
	inputs, err := c.compileInto(ctx, scratch, out, held)
	if err != nil {
		return err
	}
	if out.Failed() {
		// The cache cannot keep a failure, as a compiler that fails does not say what it read.
		k.cache.mu.Lock()
		defer k.cache.mu.Unlock()
		k.cache.failures[key] = out.Failure
		return nil
	}
	out.Inputs = k.cache.withPrograms(inputs)
	out.dir = scratch
	if retention == KeepObjects {
		var e entry
		e, err = k.cache.keep(key, scratch, inputs)
		out.dir = e.dir
	}
	return err
}

// missing returns the compilations for those of a batch's units that have to be compiled.
func (batch Batch) missing() []compilation {
	var compilations []compilation
	for _, u := range batch.Units {
		compilations = append(compilations, compilation{batch.Kernel, u})
	}
	return slices.DeleteFunc(compilations, func(c compilation) bool {
		_, found := c.cached()
		return found
	})
}
