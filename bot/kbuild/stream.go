package kbuild

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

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
	var mu sync.Mutex
	byUnit := map[*Unit]*Output{}
	err := Stream(ctx, k, units, KeepObjects, func(_ *Kernel, out *Output) error {
		out.Inputs = nil // which are many
		mu.Lock()
		defer mu.Unlock()
		byUnit[out.Unit] = out
		return nil
	})
	var outputs []*Output
	for _, u := range units {
		outputs = append(outputs, byUnit[u])
	}
	return outputs, err
}

// Stream is Compile, but it hands each output to use as soon as it is there. Several calls of use run at once.
func Stream(ctx context.Context, k *Kernel, units []*Unit, retention Retention, use func(*Kernel, *Output) error) error {
	return k.builder.fill(ctx, k.Tree, Batch{k, units}.tasks(), retention, use)
}

// StreamTogether is Stream for those units that one run of the compiler can make for both sides. It leaves the others.
func StreamTogether(ctx context.Context, s Sides, use func(*Kernel, *Output) error) error {
	if len(s.Before.Units) == 0 || len(s.After.Units) == 0 || twinsOf(s.Before.Kernel, s.After.Kernel) == nil {
		return nil
	}
	forks := slices.DeleteFunc(missingTasks([]Sides{s}), func(t task) bool { return t.fork == nil })
	k := s.After.Kernel
	return k.builder.fill(ctx, k.Tree, forks, KeepObjects, use)
}

// fill has the checkout hold one tree. Each task must be able to run on that.
func (b *Builder) fill(ctx context.Context, held git.Tree, tasks []task, retention Retention, use func(*Kernel, *Output) error) error {
	group := pool.New().WithMaxGoroutines(b.Jobs).WithContext(ctx).WithCancelOnError().WithFirstError()
	for n, t := range tasks {
		group.Go(func(ctx context.Context) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			announce := sync.OnceFunc(func() { b.Progress("compiling "+t.last().unit.Object, n+1, len(tasks)) })
			if t.fork != nil {
				announce()
			}
			return t.do(ctx, held, func(c compilation) error { return c.finish(ctx, held, retention, announce, use) })
		})
	}
	return group.Wait()
}

// finish hands on the output. It calls announce if the cache lacks that.
func (c compilation) finish(ctx context.Context, held git.Tree, retention Retention, announce func(), use func(*Kernel, *Output) error) error {
	out, found := c.cached()
	if !found {
		announce()
		scratch, err := c.kernel.builder.scratch()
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
	return use(c.kernel, out)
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
