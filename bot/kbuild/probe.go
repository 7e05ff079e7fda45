package kbuild

import (
	"context"
	"fmt"
	"os"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"kvet/bot/git"
)

// A Probe compiles a unit with one file of the tree replaced, to learn something about that file.
type Probe struct{ kernel *Kernel }

// ProbeOf returns that of the kernel.
func ProbeOf(k *Kernel) Probe { return Probe{k} }

func (p Probe) compile(ctx context.Context, u Unit, name string, content []byte) (*Output, error) {
	file := p.kernel.Tree.Repo.NewFile(filemode.Regular, content)
	edited := p.kernel.builder.newKernel(p.kernel.Tree.With(map[string]git.Content{name: file}))
	edited.prepared = p.kernel.prepared
	edited.symbols = p.kernel.symbols
	u.checkDoc = ""
	u.Linked = false // which spares it objtool and modpost
	outputs, err := Compile(ctx, edited, &u)
	if err != nil {
		return nil, err
	}
	return outputs[0], nil
}

// Macros returns the macros that are defined at the end of the unit's source, with one file replaced.
// It returns nil if that cannot be found out.
func (p Probe) Macros(ctx context.Context, u *Unit, name string, content []byte) ([]byte, error) {
	if u.generated || u.deviceTreeFiles != nil {
		return nil, nil
	}
	preprocess := *u
	preprocess.command = newCommand(u.Command() + " -E -dM")
	out, err := p.compile(ctx, preprocess, name, content)
	if err != nil || out.Failed() {
		return nil, err
	}
	return os.ReadFile(out.Path())
}

// CompileAlone compiles a header with the unit's flags, and nothing before it. It returns the compiler's
// log if that fails, and else "".
func (p Probe) CompileAlone(ctx context.Context, u *Unit, header string) (string, error) {
	source := fmt.Appendf(nil, "#include \"%s/%s\"\n", p.kernel.builder.source(), header)
	out, err := p.compile(ctx, *u, u.Source, source)
	if err != nil {
		return "", err
	}
	return out.Failure, nil
}
