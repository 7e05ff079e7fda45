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

// An order asks for one unit of one kernel.
type order struct {
	kernel *Kernel
	unit   *Unit
}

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
	var orders []order
	for _, u := range units {
		orders = append(orders, order{k, u})
	}
	return k.builder.fill(ctx, k.Tree, orders, retention, use)
}

// fill has the checkout hold one tree. Any other of the orders must be one that canOverlay accepts.
func (b *Builder) fill(ctx context.Context, held git.Tree, orders []order, retention Retention, use func(int, *Output) error) error {
	group := pool.New().WithMaxGoroutines(b.Jobs).WithContext(ctx).WithCancelOnError().WithFirstError()
	for n, o := range orders {
		group.Go(func(ctx context.Context) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			out, found := o.cached()
			if !found {
				b.Progress("compiling "+o.unit.Object, n+1, len(orders))
				scratch, err := b.scratch()
				if err != nil {
					return err
				}
				defer os.RemoveAll(scratch)
				if err := o.compile(ctx, out, scratch, held, retention); err != nil {
					return fmt.Errorf("compiling %s: %w", o.unit.Object, err)
				}
			}
			// What could not be read from the repository looked absent, and nothing may be remembered of that.
			if err := cmp.Or(o.kernel.readLogs(out), o.kernel.Tree.Repo.Err()); err != nil {
				return err
			}
			return use(n, out)
		})
	}
	return group.Wait()
}

// cached returns an output that is empty if it reports false.
func (o order) cached() (*Output, bool) {
	k := o.kernel
	key := k.objectKey(o.unit)
	k.mu.Lock()
	out := &Output{Unit: o.unit, Failure: k.failures[key]}
	k.mu.Unlock()
	e, found := k.lookup(key)
	out.dir = e.dir
	for input := range listedInputs(e.list) {
		out.Inputs = append(out.Inputs, input)
	}
	return out, found || out.Failed()
}

func (o order) compile(ctx context.Context, out *Output, scratch string, held git.Tree, retention Retention) error {
	k := o.kernel
	key := k.objectKey(o.unit)
	if !o.unit.IsScript() && !o.unit.IsHeaderTest() && o.unit.Check == "" { // which are no objects
		k.builder.compiled.Add(1)
	}
	inputs, err := k.compileInto(ctx, scratch, out, held)
	if err != nil {
		return err
	}
	if out.Failed() {
		// The cache cannot keep a failure, as a compiler that fails does not say what it read.
		k.mu.Lock()
		defer k.mu.Unlock()
		k.failures[key] = out.Failure
		return nil
	}
	out.Inputs = k.withPrograms(inputs)
	out.dir = scratch
	if retention == KeepObjects {
		var e entry
		e, err = k.keep(key, scratch, inputs)
		out.dir = e.dir
	}
	return err
}

// missing returns the orders for those of a batch's units that have to be compiled.
func (batch Batch) missing() []order {
	var orders []order
	for _, u := range batch.Units {
		orders = append(orders, order{batch.Kernel, u})
	}
	return slices.DeleteFunc(orders, func(o order) bool {
		_, found := o.cached()
		return found
	})
}
