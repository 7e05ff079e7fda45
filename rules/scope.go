package rules

import "kvet/rules/maintainers"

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
