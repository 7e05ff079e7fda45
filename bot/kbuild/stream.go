package kbuild

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/pool"
)

// This is for those who go through thousands of objects, and remember something else of each.

// Retention says what becomes of an object once it has been looked at.
type Retention uint8

// The kinds of retention.
const (
	KeepObjects Retention = iota
	DropObjects
)

// Stream compiles the units, or finds them in the cache, and hands each output to use as soon as it is
// there. With it come the names of its inputs. Several calls of use run at once.
func (k *Kernel) Stream(ctx context.Context, units []*Unit, retention Retention, use func(out *Output, inputs []string) error) error {
	group := pool.New().WithMaxGoroutines(k.builder.Jobs).WithContext(ctx).WithCancelOnError().WithFirstError()
	for _, u := range units {
		group.Go(func(ctx context.Context) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := k.streamOne(ctx, u, retention, use); err != nil {
				return fmt.Errorf("compiling %s: %w", u.Object, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (k *Kernel) streamOne(ctx context.Context, u *Unit, retention Retention, use func(*Output, []string) error) error {
	key := k.objectKey(u)
	k.mu.Lock()
	o := &Output{Unit: u, Failure: k.failures[key]}
	k.mu.Unlock()
	if o.Failed() {
		return use(o, nil)
	}
	var inputs []string
	if e, cached := k.lookup(key); cached {
		o.dir = e.dir
		for input := range listedInputs(e.list) {
			inputs = append(inputs, input)
		}
		return k.handOver(o, inputs, use)
	}

	scratch, err := k.builder.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	k.builder.countCompilation()
	inputs, err = k.compileInto(ctx, scratch, o, k.Tree)
	if err != nil {
		return err
	}
	if o.Failed() {
		return use(o, nil)
	}
	o.dir = scratch
	if retention == KeepObjects {
		e, err := k.keep(key, scratch, inputs)
		if err != nil {
			return err
		}
		o.dir = e.dir
	}
	return k.handOver(o, k.withPrograms(inputs), use)
}

func (k *Kernel) handOver(o *Output, inputs []string, use func(*Output, []string) error) error {
	if err := k.readLogs(o); err != nil {
		return err
	}
	// What could not be read from the repository looked absent, and nothing may be remembered of that.
	if err := k.Tree.Repo.Err(); err != nil {
		return err
	}
	return use(o, inputs)
}

func (b *Builder) countCompilation() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.compiled++
}

// withPrograms completes the inputs of a result, and puts them in order.
func (k *Kernel) withPrograms(inputs []string) []string {
	inputs = slices.Concat(inputs, k.programs)
	for n, input := range inputs {
		if strings.Contains(input, "\n") { // which no list of lines can name
			inputs[n] = "."
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

// Request sums up all that is known of a unit before it is compiled: its configuration, toolchain, command
// and source, and where its object goes. The caller adds what else its result depends on.
func (k *Kernel) Request(u *Unit, more string) string {
	return digest(filepath.Base(k.objectKey(u)), k.builder.kconfig.target, k.builder.kconfig.settings,
		fmt.Sprint(u.Linked, u.validatedLinked), u.Module, u.kbuildWarning, k.objtool.trouble, more)
}

// Identity names the builder's architecture, toolchain and configuration, whatever the tree.
func (b *Builder) Identity() string {
	return filepath.Base(b.keyDir("identity", b.kconfig.target, b.kconfig.settings))
}

// Fingerprint sums up some inputs as they are for this kernel.
func (k *Kernel) Fingerprint(inputs []string) string {
	parts := make([]string, 0, 2*len(inputs))
	for _, input := range inputs {
		parts = append(parts, input, k.state(input))
	}
	return digest(strings.Join(parts, "\n"))
}

// PlanAlong reads, side by side, the Makefiles on the way to all these files. The name of a directory
// ends in a slash.
func (k *Kernel) PlanAlong(ctx context.Context, files []string) error {
	if len(files) == 0 {
		return nil
	}
	wanted := map[string]bool{}
	for _, file := range files {
		for dir := filepath.Dir(file); !wanted[dir]; dir = filepath.Dir(dir) {
			wanted[dir] = true
		}
	}
	_, err := k.planLevels(ctx, func(d *Dir) bool { return wanted[d.Path] })
	return err
}

// planLevels plans the wanted directories from the top down, and returns them.
func (k *Kernel) planLevels(ctx context.Context, wanted func(*Dir) bool) ([]*Dir, error) {
	root, err := k.Root(ctx)
	if err != nil {
		return nil, err
	}
	all := []*Dir{root}
	for done := 0; done < len(all); {
		above := all[done:]
		done = len(all)
		group := pool.New().WithMaxGoroutines(k.builder.Jobs).WithContext(ctx).WithCancelOnError().WithFirstError()
		for _, d := range above {
			for _, sub := range d.Subdirs {
				if wanted(sub) {
					all = append(all, sub)
					group.Go(func(ctx context.Context) error { return k.Plan(ctx, sub) })
				}
			}
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return all, nil
}
