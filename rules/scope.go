package rules

import (
	"debug/elf"
	"slices"

	"github.com/sourcegraph/conc"

	"kvet/objcheck"
	"kvet/rules/maintainers"
)

// A Scope is what a rule looks at.
type Scope uint8

// The scopes.
const (
	FailureScope Scope = iota + 1 // the compiler's log of one object that did not compile
	ObjectScope                   // one object
	ProgramScope                  // the objects at hand, with their symbols resolved
	ChangeScope                   // what a whole series adds and removes
	MailScope                     // one patch and its recipients
	CommitScope                   // one commit that is new in a tree
)

// A scope is a rule's code, in the form that one of the Scopes calls for.
type scope interface{ scope() Scope }

type (
	perFailure func(Failure) []Finding
	perObject  func(Object) []Finding
	perProgram func(*Program) []Finding
	perMail    func(Patch, *maintainers.File) []Finding
	perCommit  func(Commit, *maintainers.File) []Finding
)

func (perFailure) scope() Scope { return FailureScope }
func (perObject) scope() Scope  { return ObjectScope }
func (perProgram) scope() Scope { return ProgramScope }
func (perChange) scope() Scope  { return ChangeScope }
func (perMail) scope() Scope    { return MailScope }
func (perCommit) scope() Scope  { return CommitScope }

// Scope says what the rule looks at. It is zero for a rule that this kvet lacks.
func (r *Rule) Scope() Scope {
	if r.check == nil {
		return 0
	}
	return r.check.scope()
}

// A Failure is an object that did not compile.
type Failure struct {
	Object, Source string
	Log            string
}

// An Object is one object of a Program.
type Object struct {
	*objcheck.Object
	// Module is the module that it is linked into, or "" for vmlinux.
	Module      string
	Mitigations Mitigations
}

// A Program is some or all of a kernel's objects, and how they were built.
type Program struct {
	objcheck.Program
	Machine     elf.Machine
	Mitigations Mitigations
	// Tables names further sections that describe code and never lead to it.
	Tables []string
	// SectionPerAnnotation marks a kernel with the earlier annotation encoding, if no object shows it.
	SectionPerAnnotation bool
}

// A Patch is what the rules about people need to know of one patch.
type Patch struct {
	Files []string // both paths of a rename
	// Involved are the addresses of the author and of all who signed, acked or reviewed it.
	Involved        []string
	Recipients      []string
	CoverRecipients []string
	// Exempt marks a stable backport, or a patch posted under a pull request.
	Exempt bool
}

// A Commit is what they need to know of a commit that is new in a tree.
type Commit struct {
	Files []string
	// Involved are the addresses of its author and committer, and of all who signed, acked or reviewed it.
	Involved []string
	// Late means that it first appeared during the merge window.
	Late bool
}

// runScope calls each rule whose code is of the type C.
func runScope[C scope](call func(C) []Finding) []Finding {
	var found []Finding
	for _, r := range All {
		if check, ok := r.check.(C); ok {
			found = append(found, r.sign(call(check))...)
		}
	}
	return found
}

// CheckFailure applies the rules of FailureScope.
func CheckFailure(f Failure) []Finding {
	return runScope(func(check perFailure) []Finding { return check(f) })
}

// CheckMail applies the rules of MailScope.
func CheckMail(p Patch, owners *maintainers.File) []Finding {
	return runScope(func(check perMail) []Finding { return check(p, owners) })
}

// CheckCommit applies the rules of CommitScope.
func CheckCommit(c Commit, owners *maintainers.File) []Finding {
	return runScope(func(check perCommit) []Finding { return check(c, owners) })
}

// Check applies the rules of ObjectScope and ProgramScope, side by side. If one panics, so does Check.
func (p *Program) Check() []Finding {
	found := make([][]Finding, len(All))
	var group conc.WaitGroup
	for n, r := range All {
		if r.Needs.metBy(p) {
			group.Go(func() { found[n] = r.sign(p.apply(r)) })
		}
	}
	group.Wait()
	return slices.Concat(found...)
}

func (p *Program) apply(r *Rule) []Finding {
	switch check := r.check.(type) {
	case perProgram:
		return check(p)
	case perObject:
		return p.eachObject(func(o *objcheck.Object) []Finding {
			return check(Object{Object: o, Module: p.Module(o), Mitigations: p.Mitigations})
		})
	}
	return nil
}

// Skipped returns the rules that Check leaves out, though a reader would take them to have run.
func (p *Program) Skipped() []*Rule {
	var skipped []*Rule
	for _, r := range All {
		if !r.Needs.Optional && !r.Needs.metBy(p) {
			skipped = append(skipped, r)
		}
	}
	return skipped
}

// eachObject gathers the findings of a check that needs one object at a time.
func (p *Program) eachObject(check func(*objcheck.Object) []Finding) []Finding {
	var all []Finding
	for _, o := range p.Objects {
		all = append(all, check(o)...)
	}
	return all
}
