package review

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"strings"

	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/objcheck"
	"kvet/rules"
)

// A nominee is an object that may show a fault, and the folder whose Makefile builds it.
type nominee struct{ folder, object string }

func nomineeOf(u *kbuild.Unit) nominee { return nominee{u.Folder.Path, u.Object} }

// A side is the nominated objects as one tree builds them.
type side struct {
	*session
	kernel   *kbuild.Kernel
	patched  bool // it is the after side, so Kbuild's failures are the patch's doing
	outputs  map[string]*kbuild.Output
	objects  map[string]*objcheck.Object
	read     map[string]bool
	pass     rules.Program
	failures []rules.Failure
}

func (s *session) newSide(ctx context.Context, t repo.Tree, patched bool) (*side, error) {
	d := &side{session: s, patched: patched, outputs: map[string]*kbuild.Output{}, objects: map[string]*objcheck.Object{}, read: map[string]bool{}}
	var err error
	if d.kernel, err = s.builder.Kernel(ctx, t); err != nil {
		return nil, d.attribute(err)
	}
	s.dotConfig = string(d.kernel.Generated(".config"))
	d.pass = rules.Program{
		Machine:              elf.EM_X86_64,
		Mitigations:          rules.ConfiguredMitigations(s.dotConfig),
		Tables:               s.Tables,
		SectionPerAnnotation: SectionPerAnnotation(t.Read(AnnotationHeader)),
	}
	return d, nil
}

// AnnotationHeader is the file that says how a tree encodes annotations.
const AnnotationHeader = "include/linux/objtool.h"

// SectionPerAnnotation reports whether that header is of the earlier encoding.
func SectionPerAnnotation(header []byte) bool {
	return bytes.Contains(header, []byte(".discard.noendbr"))
}

// brokenAfter is a failure of Kbuild itself that the patch brought about.
type brokenAfter struct{ *kbuild.BrokenError }

func (d *side) attribute(err error) error {
	var broken *kbuild.BrokenError
	if d.patched && errors.As(err, &broken) {
		return &brokenAfter{broken}
	}
	return err
}

func (b *brokenAfter) finding(t repo.Tree) rules.Finding {
	f := rules.CheckFailure(rules.Failure{Log: b.Log})[0]
	f.Kind, f.Source = b.Stage, sourceLine(t, f.File, f.Line)
	f.Advice = "This breaks \"" + b.Stage + "\", so no object can be built."
	return f
}

// units returns those of the nominees that exist on this side, and that it has not returned before.
func (d *side) units(ctx context.Context, nominees []nominee) ([]*kbuild.Unit, error) {
	var units []*kbuild.Unit
	for _, n := range nominees {
		u, err := d.kernel.Unit(ctx, n.folder, n.object)
		if err != nil {
			return nil, d.attribute(err)
		}
		if _, have := d.outputs[n.object]; u != nil && !have {
			d.outputs[n.object], units = nil, append(units, u)
		}
	}
	return units, nil
}

// build compiles the nominees, and adds them to the side's program.
func (d *side) build(ctx context.Context, nominees []nominee) error {
	units, err := d.units(ctx, nominees)
	if err != nil {
		return err
	}
	outputs, err := d.kernel.Compile(ctx, units)
	if err != nil {
		return err
	}
	for _, out := range outputs {
		u := out.Unit
		d.outputs[u.Object] = out
		d.noteRead(out)
		d.record(out)
		o := d.standIns[u.Object]
		if out.Failure != "" {
			d.failures = append(d.failures, rules.Failure{Object: u.Object, Source: u.Source, Log: out.Failure})
		} else if d.checked[u.Object] = true; !u.Linked {
			continue
		} else if o, err = d.parse(out); err != nil {
			return err
		}
		if o != nil {
			d.objects[u.Object] = o
			d.pass.Program.Add(o, u.Module)
		}
	}
	return nil
}

func (d *side) findings() []rules.Finding {
	var found []rules.Finding
	for _, failure := range d.failures {
		found = append(found, rules.CheckFailure(failure)[0])
	}
	return append(found, d.pass.Check()...)
}

func (d *side) failed(object string) bool {
	out := d.outputs[object]
	return out != nil && out.Failure != ""
}

func (d *side) noteRead(out *kbuild.Output) {
	for _, file := range out.Read() {
		d.read[file] = true
	}
}

// used reports whether any compiled object read the file.
func (d *side) used(file string) bool { return d.read[file] }

// position returns the source of the code at a: its line if the object knows it, and else its main file.
func (d *side) position(a objcheck.Addr) (file string, line int) {
	if file, line, ok := a.Line(); ok {
		if file, ok = d.builder.TreePath(file); ok && d.kernel.Tree.Lookup(file).IsFile() {
			return file, line
		}
	}
	return d.outputs[a.Section.Object.Name].Unit.Source, 0
}

func (d *side) locate(f *rules.Finding) {
	if f.At.Section != nil {
		f.File, f.Line = d.position(f.At)
		if f.Cause != f.At || f.Repair.AtTarget() {
			f.TargetFile, _ = d.position(f.Cause)
		}
	} else if !d.kernel.Tree.Lookup(f.File).IsFile() { // the error is in generated code
		f.File, f.Line = d.outputs[f.Object].Unit.Source, 0
	}
	f.Source = sourceLine(d.kernel.Tree, f.File, f.Line)
}

func sourceLine(t repo.Tree, file string, line int) string {
	if line <= 0 {
		return ""
	}
	for text := range bytes.Lines(t.Read(file)) {
		if line--; line == 0 {
			const longest = 200
			return strings.ToValidUTF8(strings.TrimRight(string(text[:min(len(text), longest)]), " \t\r\n"), "?")
		}
	}
	return ""
}
