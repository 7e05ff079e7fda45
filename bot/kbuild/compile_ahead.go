package kbuild

import (
	"context"
	"slices"
)

// CompileAhead fills the cache for several patches at once, though there is one checkout. That holds
// one of their trees, and the jobs for the others get their own files mounted over it.
// Cores that the last round would leave idle go to the units of siblings, which are asked for only then.
func (b *Builder) CompileAhead(ctx context.Context, patches []Sides, ofSiblings func() []Sides) error {
	compileAll := func(group []task) error {
		if len(group) == 0 {
			return nil
		}
		return b.fill(ctx, group[0].tree(), group, KeepObjects, func(*Kernel, *Output) error { return nil })
	}
	var group []task
	for _, t := range missingTasks(patches) {
		if len(group) > 0 && !t.canRunOn(group[0].tree()) {
			if err := compileAll(group); err != nil {
				return err
			}
			group = nil
		}
		group = append(group, t)
	}
	if len(group)%b.Jobs == 0 {
		return compileAll(group)
	}
	for _, t := range missingTasks(ofSiblings()) {
		if len(group)%b.Jobs != 0 && t.canRunOn(group[0].tree()) {
			group = append(group, t)
		}
	}
	return compileAll(group)
}

func missingTasks(patches []Sides) []task {
	var tasks []task
	for _, s := range patches {
		tasks = append(tasks, Sides{s.Before.missing(), s.After.missing()}.tasks()...)
	}
	return tasks
}

// missing leaves out the units that the cache has.
func (b Batch) missing() Batch {
	b.Units = slices.DeleteFunc(slices.Clone(b.Units), func(u *Unit) bool {
		_, found := compilation{kernel: b.Kernel, unit: u}.cached()
		return found
	})
	return b
}
