package rules

import (
	"slices"

	"kvet/objcheck"
	"kvet/rules/maintainers"
)

// A Scope is what a rule looks at.
type Scope uint8

// The scopes.
const (
	FailureScope  Scope = iota + 1 // the compiler's log of one object that did not compile
	ObjectScope                    // one object
	ProgramScope                   // the objects at hand, with their symbols resolved
	ChangeScope                    // what a whole series adds and removes
	MailScope                      // one patch and its recipients
	CommitScope                    // one commit that is new in a tree
	CompilerScope                  // the compiler's logs of the objects that compiled
	ObjtoolScope                   // one object, and what objtool said of it
	KconfigScope                   // what Kconfig said of a tree
	MessageScope                   // the message of a patch, or of a commit that is new in a tree
)

// A scope is a rule's code, in the form that one of the Scopes calls for.
type scope interface{ scope() Scope }

type (
	perFailure func(Failure) []Finding
	perObject  func(Object) []Finding
	perProgram func(*Program) []Finding
	perMail    func(Patch, *maintainers.File) []Finding
	perCommit  func(Commit, *maintainers.File) []Finding
	perMessage func(Message) []Finding

	perCompilations  func([]Compilation) []Finding
	perValidation    func(Validation) []Finding
	perConfiguration func(Configuration) []Finding
)

func (perFailure) scope() Scope { return FailureScope }
func (perObject) scope() Scope  { return ObjectScope }
func (perProgram) scope() Scope { return ProgramScope }
func (perChange) scope() Scope  { return ChangeScope }
func (perMail) scope() Scope    { return MailScope }
func (perCommit) scope() Scope  { return CommitScope }
func (perMessage) scope() Scope { return MessageScope }

func (perCompilations) scope() Scope  { return CompilerScope }
func (perValidation) scope() Scope    { return ObjtoolScope }
func (perConfiguration) scope() Scope { return KconfigScope }

// InSource reports whether the scope's findings are about lines of source, and not about machine code.
func (s Scope) InSource() bool { return s == FailureScope || s == CompilerScope || s == KconfigScope }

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

// A Compilation is an object that compiled, with the compiler's log. That of make prepare has no object.
type Compilation struct {
	Object, Source string
	Log            string
	Werror         Werror
	// Check names the tool whose log it is, or W=1, unless it is that of the real build.
	Check string
}

// Werror says which of an object's warnings stop the real build.
type Werror struct {
	Compiler, Assembler bool
	// Except names the compiler's warnings that do not, without their -W.
	Except []string
	// Configured means that CONFIG_WERROR is on.
	Configured bool
}

// A Validation is an object with objtool's log.
type Validation struct {
	Object *objcheck.Object
	Log    string
	// Linked means that objtool saw it with other objects behind it: those that jump into it, and those
	// of DeadEnds, which are functions that it calls and that never return.
	Linked   bool
	DeadEnds []*objcheck.Symbol
}

// A Configuration is a tree that Kconfig has read.
type Configuration struct {
	Log string
	// Undefined are lines that select a symbol which no Kconfig file defines.
	Undefined []KconfigLine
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

// A Message is that of a patch or a commit, with what the repository knows of it.
type Message struct {
	Text   string
	Author Person
	// Committer is set only in a tree.
	Committer *Person
	// Lookup finds the commit that some hexadecimal digits name.
	Lookup func(digits string) Reference
	// Duplicate, in a scan, is another commit with the same change that came through another tree.
	Duplicate Origin
}

// A Person is an author or a committer.
type Person struct{ Name, Email string }

// A Reference is what is known of a commit that a message names.
type Reference struct {
	// Hash is "" if the repository lacks it.
	Hash, Subject string
	// Absent means that it is certainly no ancestor. A shallow history or a guessed base leaves that open.
	Absent bool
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

// CheckCompilations applies the rules of CompilerScope.
func CheckCompilations(all []Compilation) []Finding {
	return runScope(func(check perCompilations) []Finding { return check(all) })
}

// CheckValidation applies the rules of ObjtoolScope.
func CheckValidation(v Validation) []Finding {
	return runScope(func(check perValidation) []Finding { return check(v) })
}

// CheckConfiguration applies the rules of KconfigScope.
func CheckConfiguration(c Configuration) []Finding {
	return runScope(func(check perConfiguration) []Finding { return check(c) })
}

// CheckFailure applies the rules of FailureScope. Where make failed before it came to an object, and a
// rule of KconfigScope knows why, that rule has the say.
func CheckFailure(f Failure) []Finding {
	if f.Object == "" {
		complaints := CheckConfiguration(Configuration{Log: f.Log})
		fatal := slices.DeleteFunc(complaints, func(f Finding) bool { return f.Severity != Error })
		if len(fatal) > 0 {
			return fatal
		}
	}
	if found := failedLink(f); found != nil {
		return found
	}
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

// CheckMessage applies the rules of MessageScope.
func CheckMessage(m Message) []Finding {
	found := runScope(func(check perMessage) []Finding { return check(m) })
	for n := range found {
		found[n].Check = found[n].Rule
	}
	return found
}
