package compare

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/objcheck"
	"kvet/rules"
)

// A Build is the chosen objects as one tree compiles them.
type Build struct {
	*kbuild.Results
	// Program has the summaries of them all, and the objects that had to be loaded.
	Program rules.Program
	// Outputs are in the order in which they were chosen.
	Outputs []*kbuild.Output
	// LastGood has, for objects that do not compile, the tree whose version stands in.
	LastGood map[string]git.Tree

	memory   *memory
	versions map[string]*version
	failures []rules.Failure
	// prelinked are the loaded objects that have a link of their own, as arm64's hypervisor has. They stay out of
	// the program, as their symbols are renamed afterwards.
	prelinked []*objcheck.Object

	// These hold what the tools said of the tree, and of the objects that compiled.
	configuration rules.Configuration
	compilations  []rules.Compilation
	validations   map[string]rules.Validation // by object
	// untried has, for the objects of a trial that did not get to the end, the reason.
	untried map[string]string
}

// A version is an object as some kernel has compiled it. Two builds in which it has the same inputs share one.
type version struct {
	name       recordName
	kernel     *kbuild.Kernel
	unit       *kbuild.Unit
	summary    *rules.Summary
	log, extra rules.Compilation
	// trouble says what a checker could not look at.
	trouble        string
	objtool        kbuild.Validation
	modpostTrouble string
	// These are set once it is loaded.
	output *kbuild.Output
	object *objcheck.Object
}

// logs returns those that have anything in them.
func (v *version) logs() []rules.Compilation {
	return slices.DeleteFunc([]rules.Compilation{v.log, v.extra}, func(c rules.Compilation) bool { return c.Log == "" })
}

// newBuild starts one with no objects.
func (b *Builder) newBuild(k *kbuild.Kernel, r Request) (*Build, error) {
	configuration, err := b.shared.kconfigs.configuration(k)
	if err != nil {
		return nil, err
	}
	prepareLog, err := k.PrepareLog()
	if err != nil {
		return nil, err
	}
	werror, err := k.Werror(nil)
	if err != nil {
		return nil, err
	}
	m, err := b.newMemory(k, r)
	build := &Build{
		Results:       kbuild.NewResults(k),
		Program:       m.program,
		LastGood:      map[string]git.Tree{},
		memory:        m,
		versions:      map[string]*version{},
		configuration: configuration,
		compilations:  []rules.Compilation{{Source: "Makefile", Log: prepareLog, Werror: werror}},
		validations:   map[string]rules.Validation{},
		untried:       map[string]string{},
	}
	build.Program.Linkage = rules.NewLinkage(k.TrimsExports())
	build.Program.Logs = rules.Logs{Alone: map[string]string{}, Trials: map[string]string{}}
	build.Program.SourceOf = func(object string) []byte {
		v := build.versions[object]
		return v.kernel.Tree.Read(v.unit.Source)
	}
	return build, err
}

// take adds a unit to the results, and returns its version. That is other if it has the same inputs, and nil if
// the kernel lacks the unit or cannot compile it.
func (b *Build) take(ctx context.Context, wanted plan.Unit, other *version) (*version, error) {
	u, err := b.Kernel.Makefiles.Unit(ctx, wanted.Dir, wanted.Object)
	if u == nil {
		return nil, err
	}
	e, err := b.memory.entry(ctx, u)
	if err != nil {
		return nil, err
	}
	out := cmp.Or(b.memory.failed[u], &kbuild.Output{Unit: u})
	switch {
	case out.Failed():
		b.failures = append(b.failures, rules.Failure{Object: u.Object, Source: u.Source, Log: out.Failure})
		b.Add(out, nil)
		b.Outputs = append(b.Outputs, out)
		return nil, nil //nolint:nilnil // as documented
	case u.IsScript(), u.IsHeaderTest(): // which are no evidence, as no object has their lines
		b.Add(out, nil)
	default:
		b.Add(out, e.Read())
		b.Outputs = append(b.Outputs, out)
	}
	if other != nil && other.name == b.memory.known[u] {
		return other, nil
	}
	v := &version{name: b.memory.known[u], kernel: b.Kernel, unit: u, summary: e.Summary, objtool: e.Objtool, modpostTrouble: e.ModpostTrouble}
	v.log = rules.Compilation{Object: u.Object, Source: u.Source, Log: e.Warnings, Check: u.Check}
	v.extra = rules.Compilation{Object: u.Object, Source: u.Source, Log: e.Extra, Check: rules.ExtraWarnings}
	v.trouble = e.Trouble
	if e.Warnings != "" && u.Check == "" {
		v.log.Werror, err = b.Kernel.Werror(u)
	}
	return v, err
}

// add shows a version to the rules, unless it is nil.
func (b *Build) add(object string, v *version) {
	if v == nil || b.versions[object] != nil {
		return
	}
	b.versions[object] = v
	b.Program.Linkage.Add(object, v.summary)
	b.compilations = append(b.compilations, v.logs()...)
}

// load adds objects to the program.
func (b *Build) load(ctx context.Context, objects []string) error {
	var versions []*version
	for _, name := range objects {
		if v := b.versions[name]; v != nil && (v.unit.Linked || v.unit.Prelinked) {
			versions = append(versions, v)
		}
	}
	if err := b.memory.builder.load(ctx, versions); err != nil {
		return err
	}
	var deadEnds []*objcheck.Symbol
	for _, v := range versions {
		compiled := forRules(v.kernel, v.output, v.object)
		b.validations[v.unit.Object] = compiled.Validation
		b.Program.Logs.Alone[v.unit.Object] = compiled.Modpost
		deadEnds = append(deadEnds, compiled.DeadEnds()...)
		if v.unit.Prelinked {
			b.prelinked = append(b.prelinked, v.object)
		} else {
			b.Program.Add(v.object, v.unit.Module)
		}
	}
	if err := b.validateLinked(ctx, deadEnds); err != nil {
		return err
	}
	return b.runTrials(ctx)
}

// load parses the objects of versions, and compiles again any that the cache no longer has.
func (b *Builder) load(ctx context.Context, versions []*version) error {
	const mostKept = 1000
	if len(b.parsed) >= mostKept {
		clear(b.parsed)
	}
	byKernel := map[*kbuild.Kernel][]*version{}
	for _, v := range versions {
		if v.object == nil {
			byKernel[v.kernel] = append(byKernel[v.kernel], v)
		}
	}
	for k, some := range byKernel {
		var units []*kbuild.Unit
		for _, v := range some {
			units = append(units, v.unit)
		}
		outputs, err := kbuild.Compile(ctx, k, units...)
		if err != nil {
			return err
		}
		for n, out := range outputs {
			if b.parsed[out.Path()] == nil {
				if b.parsed[out.Path()], err = parse(out); err != nil {
					return err
				}
			}
			some[n].output, some[n].object = out, b.parsed[out.Path()]
		}
	}
	return nil
}

// findings applies the rules to all that the build has.
func (b *Build) findings() []rules.Finding {
	var found []rules.Finding
	for _, failure := range b.failures {
		original := b.Output(failure.Object).Unit.Original
		if original == "" || !b.Failed(original) { // or the copy only repeats its errors
			found = append(found, rules.CheckFailure(failure)...)
		}
	}
	found = append(found, b.Program.Check()...)
	for _, o := range b.prelinked {
		found = append(found, b.Program.CheckAlone(o)...)
	}
	var ofObjtool []rules.Finding
	for _, o := range b.Program.Objects {
		ofObjtool = append(ofObjtool, rules.CheckValidation(b.validations[o.Name])...)
	}
	found = b.Program.UnderWerror(append(found, rules.WithoutRepeats(ofObjtool, found)...))
	return slices.Concat(found, b.warnings(), rules.CheckConfiguration(b.configuration))
}

// warnings tells those of a tool that does not quote the source by their lines, so that the new one of several is known.
func (b *Build) warnings() []rules.Finding {
	found := rules.CheckCompilations(b.compilations)
	for n := range found {
		if f := &found[n]; f.Check != "" && f.Detail == "" {
			f.Detail = strings.Join(strings.Fields(SourceLine(b.Kernel.Tree, f.File, f.Line)), "")
		}
	}
	return found
}

// AnyFailed reports whether an object that the finding rests on does not compile.
func (b *Build) AnyFailed(f rules.Finding) bool { return slices.ContainsFunc(f.Objects(), b.Failed) }

// StoppedEarly reports whether the compiler gave up on the object before its end.
func (b *Build) StoppedEarly(object string) bool {
	if !b.Failed(object) {
		return false
	}
	errors := rules.CheckFailure(rules.Failure{Log: b.Output(object).Failure})
	return slices.ContainsFunc(errors, func(f rules.Finding) bool { return f.Line == 0 || strings.HasPrefix(f.Message, "fatal") })
}

// Read returns the files that went into an object, as far as the cache still knows them.
func (b *Build) Read(object string) []string {
	if v := b.versions[object]; v != nil {
		if e, err := b.memory.cache.Entry(v.name.key, v.name.inputs); err == nil {
			return e.Read()
		}
	}
	return nil
}

// defines reports whether an object of the build has a symbol of that name.
func (b *Build) defines(object, symbol string) bool {
	v := b.versions[object]
	if v == nil || v.object == nil {
		return v != nil
	}
	base := rules.BaseName(symbol)
	return slices.ContainsFunc(v.object.Symbols, func(s objcheck.Symbol) bool {
		return s.Section != nil && strings.HasPrefix(s.Name, base) && rules.BaseName(s.Name) == base
	})
}
