package kbuild

import (
	"context"
	"fmt"
	"os"
	"slices"

	"kvet/bot/git"
)

// A Batch is some units of one kernel.
type Batch struct {
	Kernel *Kernel
	Units  []*Unit
}

// Sides are the units to compile before a patch, and after it.
type Sides struct{ Before, After Batch }

// A task is what one core does at a time: a compilation, or the two of a fork.
type task struct {
	alone compilation
	fork  *fork
}

func (b Batch) tasks() []task {
	var tasks []task
	for _, u := range b.Units {
		tasks = append(tasks, task{alone: compilation{kernel: b.Kernel, unit: u}})
	}
	return tasks
}

// tasks has a fork for each unit of both sides where that pays. The rest of the earlier side comes first, as most
// units that the patch does not touch are then in the cache for the later.
func (s Sides) tasks() []task {
	earlier := s.Before.tasks()
	later := s.After.tasks()
	if len(earlier) == 0 || len(later) == 0 {
		return append(earlier, later...)
	}
	unpaired := map[string]compilation{}
	for _, t := range earlier {
		unpaired[t.alone.unit.Object] = t.alone
	}
	twins := twinsOf(s.Before.Kernel, s.After.Kernel)
	for n, t := range later {
		old, isOnBothSides := unpaired[t.alone.unit.Object]
		if !isOnBothSides {
			continue
		}
		if f := newFork(old, t.alone, twins); f != nil {
			later[n] = task{fork: f}
			delete(unpaired, old.unit.Object)
		}
	}
	earlier = slices.DeleteFunc(earlier, func(t task) bool { return unpaired[t.alone.unit.Object].unit == nil })
	return append(earlier, later...)
}

// last is the compilation for the later tree.
func (t task) last() compilation {
	if t.fork != nil {
		return t.fork.later
	}
	return t.alone
}

func (t task) tree() git.Tree { return t.last().kernel.Tree }

// canRunOn reports whether it can be done while the checkout holds that tree.
func (t task) canRunOn(held git.Tree) bool {
	b := t.last().kernel.builder
	if t.fork != nil && !b.canOverlay(held, t.fork.earlier.kernel.Tree) {
		return false
	}
	return held == t.tree() || b.canOverlay(held, t.tree())
}

// do calls finish for each of its compilations.
func (t task) do(ctx context.Context, held git.Tree, finish func(compilation) error) error {
	if t.fork == nil {
		return finish(t.alone)
	}
	dir, err := t.last().kernel.builder.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := t.fork.run(ctx, held, dir); err != nil {
		return fmt.Errorf("compiling %s: %w", t.last().unit.Object, err)
	}
	// A source that reads no changed file has no fork, and its one object does for both sides.
	if err := finish(t.fork.later); err != nil {
		return err
	}
	return finish(t.fork.earlier)
}
