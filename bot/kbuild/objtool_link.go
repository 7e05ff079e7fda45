package kbuild

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"kvet/bot/kbuild/sandbox"
)

// ValidatedLinked reports whether the kernel's build has objtool look at the object only once it is linked
// with the rest of vmlinux or of its module.
func (u *Unit) ValidatedLinked() bool { return u.validated() && u.validatedLinked }

// Two definitions of a symbol are for another rule to find.
const linkScript = `
${LD:-ld} -r -z muldefs -o linked.o "$@"
kvet_objtool_flags="$kvet_objtool_flags --link"
validate linked.o`

// Validate links objects that have compiled, and runs objtool on that with the flags of the first.
func (l Linker) Validate(ctx context.Context, outputs []*Output) (Validation, error) {
	b, first := l.kernel.builder, outputs[0]
	if l.kernel.objtool.trouble != "" {
		return first.Validation, nil
	}
	request := []string{linkScript}
	job := sandbox.Job{Script: linkScript, Env: first.Unit.Dir.env, Output: "result"}
	for n, o := range outputs {
		name := strconv.Itoa(n) + ".o"
		job.Args = append(job.Args, "../"+name)
		job.Inputs = append(job.Inputs, sandbox.Input{Name: name, Host: o.Path()})
		request = append(request, o.identity())
	}
	key := b.keyDir("objtool", request...)
	if e, cached := l.kernel.cache.lookup(key); cached {
		return readValidation(e.dir, "objtool")
	}
	scratch, err := b.scratch()
	if err != nil {
		return Validation{}, err
	}
	defer os.RemoveAll(scratch)
	job.Into = scratch
	compilation{kernel: l.kernel, unit: first.Unit}.addObjtool(&job)
	result, err := b.run(ctx, l.kernel.Tree, job, "")
	if err != nil {
		return Validation{}, fmt.Errorf("linking %s with what it calls: %w", first.Unit.Object, err)
	}
	if !result.OK() {
		return first.Validation, nil
	}
	e, err := l.kernel.cache.keep(key, scratch, nil)
	if err != nil {
		return Validation{}, err
	}
	return readValidation(e.dir, "objtool")
}
