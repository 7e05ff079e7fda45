package review

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review/plan"
	"kvet/objcheck"
	"kvet/rules"
)

// A build is the chosen objects as one tree compiles them.
type build struct {
	*kbuild.Results
	program rules.Program
	// objects are those that the rules see, by name. For one that does not compile, that is its last good version.
	objects  map[string]*objcheck.Object
	failures []rules.Failure
	// prelinked are the objects that have a link of their own, as arm64's hypervisor has. They stay out of the
	// program, as their symbols are renamed afterwards.
	prelinked []*objcheck.Object
	// These hold what the tools said of the tree, and of the objects that compiled.
	configuration rules.Configuration
	compilations  []rules.Compilation
	validations   map[string]rules.Validation // by object
	// deadEnds are the functions of those objects that objtool takes for such only in a link.
	deadEnds []*objcheck.Symbol
	// added holds the objects that were asked for, whether or not the tree has them.
	added map[string]bool
	// choices names each of those, so that it can be built in another tree.
	choices map[string]plan.Choice
}

// AnnotationHeader is the file that says how a tree encodes annotations.
const AnnotationHeader = "include/linux/objtool.h"

// SectionPerAnnotation reports whether that header is of the earlier encoding.
func SectionPerAnnotation(header []byte) bool {
	return bytes.Contains(header, []byte(".discard.noendbr"))
}

// newBuild prepares a tree, and starts a build of it with no objects.
func (w *workspace) newBuild(ctx context.Context, t git.Tree) (*build, error) {
	k, err := w.kernel(ctx, t)
	if err != nil {
		return nil, err
	}
	w.latest = k
	configuration, err := w.kconfigs.configuration(k)
	if err != nil {
		return nil, err
	}
	prepareLog, err := k.PrepareLog()
	if err != nil {
		return nil, err
	}
	b := &build{
		Results:       kbuild.NewResults(k),
		program:       w.newProgram(k),
		configuration: configuration,
		compilations:  []rules.Compilation{{Source: "Makefile", Log: prepareLog}},
		validations:   map[string]rules.Validation{},
		objects:       map[string]*objcheck.Object{},
		added:         map[string]bool{},
		choices:       map[string]plan.Choice{},
	}
	b.program.SourceOf = func(object string) []byte { return t.Read(b.Output(object).Unit.Source) }
	return b, nil
}

// newProgram returns one with no objects, which says how the kernel is built.
func (w *workspace) newProgram(k *kbuild.Kernel) rules.Program {
	config := k.Generated(".config")
	return rules.Program{
		Machine:              w.target.Arch.Machine,
		Mitigations:          rules.ConfiguredMitigations(string(config)),
		Tables:               w.tables,
		SectionPerAnnotation: SectionPerAnnotation(k.Tree.Read(AnnotationHeader)),
		NoinstrValidation:    k.Enabled("NOINSTR_VALIDATION"),
		Modpost:              rules.ReadModpost(k.Tree.Read(rules.ModpostSource), config),
	}
}

// buildOnly compiles these objects in a tree, and those that it takes to see earlier findings among them.
func (w *workspace) buildOnly(ctx context.Context, t git.Tree, choices []plan.Choice) (*build, error) {
	b, err := w.newBuild(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := w.compile(ctx, b, choices, nil); err != nil {
		return nil, err
	}
	return b, w.answerAgain(ctx, b)
}

// units returns those of the choices that the tree has, and that the build has not been asked for before.
func (b *build) units(ctx context.Context, choices []plan.Choice) ([]*kbuild.Unit, error) {
	var units []*kbuild.Unit
	for _, c := range choices {
		u, err := b.Kernel.Unit(ctx, c.Dir, c.Object)
		if err != nil {
			return nil, err
		}
		if !b.added[c.Object] {
			b.choices[c.Object] = c
		}
		if u != nil && !b.added[c.Object] {
			b.added[c.Object] = true
			units = append(units, u)
		}
	}
	return units, nil
}

// compile adds objects to a build. One that fails is represented by its last good version, if there is
// one, so that its old faults do not look repaired.
func (w *workspace) compile(ctx context.Context, b *build, choices []plan.Choice, lastGood map[string]*objcheck.Object) error {
	units, err := b.units(ctx, choices)
	if err != nil {
		return err
	}
	outputs, err := b.Kernel.Compile(ctx, units)
	if err != nil {
		return err
	}
	for _, out := range outputs {
		u := out.Unit
		b.Add(out)
		w.record(out)
		var o *objcheck.Object
		switch {
		case out.Failed():
			b.failures = append(b.failures, rules.Failure{Object: u.Object, Source: u.Source, Log: out.Failure})
			o = lastGood[u.Object]
		case u.Linked || u.Prelinked:
			o, err = w.parse(out)
			if err != nil {
				return err
			}
		}
		b.addLogs(out, o)
		if o == nil {
			continue
		}
		b.objects[u.Object] = o
		if u.Prelinked {
			b.prelinked = append(b.prelinked, o)
		} else {
			b.program.Add(o, u.Module)
		}
	}
	return b.validateWithDeadEnds(ctx)
}

// addLogs notes what the tools said of an output, which o is parsed from if it is linked.
func (b *build) addLogs(out *kbuild.Output, o *objcheck.Object) {
	if out.Warnings != "" {
		b.compilations = append(b.compilations, compilationOf(out))
	}
	if out.Validation.Log != "" {
		b.validations[out.Unit.Object] = rules.Validation{Object: o, Log: out.Validation.Log}
	}
	b.deadEnds = append(b.deadEnds, unlistedDeadEnds(b.Kernel, out, o)...)
}

func compilationOf(out *kbuild.Output) rules.Compilation {
	return rules.Compilation{Object: out.Unit.Object, Source: out.Unit.Source, Log: out.Warnings}
}

// findings applies the rules to all that the build has.
func (b *build) findings() []rules.Finding {
	var found []rules.Finding
	for _, failure := range b.failures {
		original := b.Output(failure.Object).Unit.Original
		if original == "" || !b.Failed(original) { // or the copy only repeats its errors
			found = append(found, rules.CheckFailure(failure)...)
		}
	}
	found = append(found, b.program.Check()...)
	for _, o := range b.prelinked {
		found = append(found, b.program.CheckAlone(o)...)
	}
	var ofObjtool []rules.Finding
	for _, o := range b.program.Objects {
		ofObjtool = append(ofObjtool, rules.CheckValidation(b.validations[o.Name])...)
	}
	return slices.Concat(found, rules.WithoutRepeats(ofObjtool, found),
		rules.CheckCompilations(b.compilations), rules.CheckConfiguration(b.configuration))
}

// isCompileError tells the findings that come from a compiler's log from those that come from objects.
func isCompileError(f rules.Finding) bool { return rules.Of(f).Scope() == rules.FailureScope }

func isCompilerWarning(f rules.Finding) bool { return rules.Of(f).Scope() == rules.CompilerScope }

func isOfKconfig(f rules.Finding) bool { return rules.Of(f).Scope() == rules.KconfigScope }

// isToolWarning tells the findings that only an object which compiles can show.
func isToolWarning(f rules.Finding) bool {
	return isCompilerWarning(f) || rules.Of(f).Scope() == rules.ObjtoolScope
}

// anyFailed reports whether an object that the finding rests on does not compile.
func (b *build) anyFailed(f rules.Finding) bool { return slices.ContainsFunc(f.Objects(), b.Failed) }

// stoppedEarly reports whether the compiler gave up on the object before its end.
func (b *build) stoppedEarly(object string) bool {
	if !b.Failed(object) {
		return false
	}
	errors := rules.CheckFailure(rules.Failure{Log: b.Output(object).Failure})
	return slices.ContainsFunc(errors, func(f rules.Finding) bool { return f.Line == 0 || strings.HasPrefix(f.Message, "fatal") })
}

// involved returns the objects that must be built to see whether the finding is still there.
func (b *build) involved(f rules.Finding) []plan.Choice {
	var all []plan.Choice
	for _, object := range f.Objects() {
		if choice, ok := b.choices[object]; ok { // Kconfig's findings have no object
			all = append(all, choice)
		}
	}
	return all
}

// defines reports whether an object of the build has a symbol of that name.
func (b *build) defines(object, symbol string) bool {
	o := b.objects[object]
	if o == nil {
		return false
	}
	base := rules.BaseName(symbol)
	for n := range o.Symbols {
		s := &o.Symbols[n]
		if s.Section != nil && strings.HasPrefix(s.Name, base) && rules.BaseName(s.Name) == base {
			return true
		}
	}
	return false
}

// position returns the source of the code at a: its line if the object knows it, and else its main file.
func (b *build) position(a objcheck.Addr) (file string, line int) {
	file, line, known := a.Line()
	source := b.Output(a.Section.Object.Name).Unit.Source
	inTree, found := b.Kernel.TreePath(file)
	switch {
	case known && found && b.Kernel.Tree.Lookup(inTree).IsFile():
		return inTree, line
	case known && strings.HasSuffix(file, "/"+source): // clang's absolute name comes joined to the build directory
		return source, line
	}
	return source, 0
}

// locate gives a finding its place in the source.
func (b *build) locate(f *rules.Finding) {
	tree := b.Kernel.Tree
	switch {
	case f.At.Section != nil:
		f.File, f.Line = b.exactPosition(f.At)
		placeByWords(tree, f)
		if f.Cause != f.At || f.Repair.AtTarget() {
			f.TargetFile, _ = b.position(f.Cause)
		}
	case !tree.Lookup(f.File).IsFile() && b.Output(f.Object) != nil: // the error is in generated code
		f.File = b.Output(f.Object).Unit.Source
		f.Line = 0
	}
	f.Source = sourceLine(tree, f.File, f.Line)
}

func sourceLine(t git.Tree, file string, line int) string {
	if line <= 0 {
		return ""
	}
	number := 0
	for text := range bytes.Lines(t.Read(file)) {
		number++
		if number == line {
			const longest = 200
			text = text[:min(len(text), longest)]
			return strings.ToValidUTF8(strings.TrimRight(string(text), " \t\r\n"), "?")
		}
	}
	return ""
}
