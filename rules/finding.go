package rules

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"kvet/objcheck"
)

// A Severity says how sure and how serious a finding is. Only what is certain is an Error.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// AtLeast reports whether s is as serious as other.
func (s Severity) AtLeast(other Severity) bool {
	return s == other || s == Error || s == Warning && other == Note
}

// A Finding is one fault at one place. Rules say what and where in the object; the review adds the
// patch and the source position.
type Finding struct {
	ID       string   `json:"id"`
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Patch    int      `json:"patch,omitempty"`
	FixedBy  int      `json:"fixed_by,omitempty"`
	Object   string   `json:"object,omitempty"`
	Symbol   string   `json:"symbol,omitempty"`
	Offset   int      `json:"offset"`
	Target   string   `json:"target,omitempty"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Message  string   `json:"message"`
	// ObjectCount and OtherObjects are set, in JSON, where several objects have the finding in a file that they share.
	ObjectCount  int      `json:"object_count,omitempty"`
	OtherObjects []string `json:"other_objects,omitempty"`
	// TargetFile is the source that defines Target.
	TargetFile string `json:"target_file,omitempty"`
	// Source is the text of the line.
	Source string `json:"source,omitempty"`
	// Listing is disassembly or other evidence, to be shown as it is.
	Listing []string `json:"listing,omitempty"`
	// Frame is a pt_regs, from ss down.
	Frame []Slot `json:"frame,omitempty"`
	// Advice says in prose why this matters and what to do.
	Advice string `json:"advice,omitempty"`
	// Cc are the addresses to add when the patch is sent.
	Cc []string `json:"cc,omitempty"`
	// Fix is a diff, on top of the patch, after which a rebuild showed this finding gone and no new one.
	Fix string `json:"fix,omitempty"`
	// FixNote says how a choice in the fix was made, and whether it is a guess.
	FixNote string `json:"fix_note,omitempty"`
	// OnlyIn names the linux-next on which alone a series has this finding.
	OnlyIn string `json:"only_in,omitempty"`
	Blame
	// Late means that a scan found it in its backlog, and not on the day that it came.
	Late bool `json:"late,omitempty"`
	// Since is the commit that such a scan compared with, as it last had the file checked there.
	Since string `json:"since,omitempty"`
	// Profile names the configuration that shows the finding, where several were built.
	Profile string `json:"profile,omitempty"`
	// BuiltFor names the target that shows the finding, if that was chosen from the patch.
	BuiltFor string `json:"built_for,omitempty"`
	// Variant is how --targets names that target, unless the default one brings it along.
	Variant string `json:"variant,omitempty"`
	// Check names the tool that found it, or W=1, unless that is the build itself.
	Check string `json:"check,omitempty"`
	// Settings are the few of that target's that the fault turns on, such as CONFIG_EXTCON=m.
	Settings []string `json:"settings,omitempty"`
	// Commands show the fault with plain make, in a tree that has the patch.
	Commands []string `json:"commands,omitempty"`

	// Kind tells apart the faults that one rule finds, in words that hold no offsets.
	Kind string `json:"-"`
	// Detail tells apart, in an ID, faults of one kind that have no symbol to sit in.
	Detail string `json:"-"`
	// At is where the finding sits. Cause is what to change, which for a reference is its target.
	At, Cause objcheck.Addr `json:"-"`
	// Repair is the mechanical change that should remove the finding, if there is one.
	Repair Repair `json:"-"`
	// Caller is an object in which C keeps a pointer to the function at Cause, and may call it that way.
	Caller string `json:"-"`
	// Namespace is the one that the repair ImportNamespace adds.
	Namespace string `json:"-"`
	// Dependency is what the repair AddDependency adds.
	Dependency Dependency `json:"-"`
	// Words, found in turn in the source, lead to the line of a finding for which the object has none.
	Words []string `json:"-"`
	// Questions are those whose answers the finding rests on, and Witnesses the objects that they brought.
	Questions []Question `json:"-"`
	Witnesses []string   `json:"-"`

	// failed marks one from the log of a link, after which make has no object.
	failed bool
}

// Blame is what a scan gives in place of a patch.
type Blame struct {
	Origin
	// For a fault that no parent of a merge has alone, Other is the commit on the merge's other side.
	Merge       string `json:"merge,omitempty"`
	OtherCommit string `json:"other_commit,omitempty"`
	Other       Origin `json:"other,omitzero"`
	// Unblamed says why no commit is named, if none is.
	Unblamed string `json:"unblamed,omitempty"`
	// Contacts are those to tell besides the authors: committers, the trees' contacts and arch owners.
	Contacts []string `json:"contacts,omitempty"`
}

// An Origin is a commit, and the tree that brought it in.
type Origin struct {
	Commit  string `json:"commit,omitempty"`
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	Link    string `json:"link,omitempty"`
	Tree    string `json:"tree,omitempty"`
}

// A Repair is a kind of edit to the source.
type Repair uint8

// The repairs. Those for ENDBR come in the order of the strength of the evidence for them.
const (
	NoRepair Repair = iota
	UseRET
	AddInt3
	AddBarrier
	AddPadForCall
	AddPadForJump
	ImportNamespace
	AddDependency
	GuessEndbr // the address is handed on, as that of a function would be
	Annotate   // the address is compared, or returned to
	AddEndbr   // the address is called, or exported
	AddType    // C calls the address, so it needs a kCFI type as well
)

// A Dependency is a "select" or a "depends on" for the entry of a symbol, in a Kconfig file.
type Dependency struct{ File, Entry, Statement string }

// AtTarget reports whether the edit goes where a reference points, and not where the finding sits.
func (r Repair) AtTarget() bool { return r >= GuessEndbr }

// Fault is equal for the findings that are one thing to fix, whichever rules made them.
func (f Finding) Fault() string {
	rule := Of(f)
	if rule.fault == nil {
		return fmt.Sprintln("finding", f.Rule, f.ID)
	}
	return rule.fault(f)
}

// sameInstruction is the fault function of rules that may each object to one instruction.
func sameInstruction(f Finding) string {
	return fmt.Sprintln("instruction", f.Object, f.Symbol, f.Offset, f.Listing)
}

// Objects returns the object in which the finding sits, its witnesses and, last, the object of its cause.
// A Caller's comes first.
func (f *Finding) Objects() []string {
	var objects []string
	if f.Caller != "" && f.Caller != f.Object {
		objects = append(objects, f.Caller)
	}
	objects = append(objects, f.Object)
	objects = append(objects, f.Witnesses...)
	if f.Cause.Section != nil {
		objects = append(objects, f.Cause.Section.Object.Name)
	}
	return objects
}

// errorAt starts a finding about the instruction or data at a.
func errorAt(a objcheck.Addr, kind, advice string) Finding {
	f := Finding{Severity: Error, Object: a.Section.Object.Name, Kind: kind, Message: kind, Advice: advice, At: a, Cause: a}
	f.Symbol, f.Offset = a.Origin().Place()
	if a.Section.Code {
		f.Listing = a.Listing(2, 1)
	}
	return f
}

// unlessAnnotated lowers a finding that an annotation in o could excuse, if those have been discarded.
func (f Finding) unlessAnnotated(o *objcheck.Object) Finding {
	if o.AnnotationsLost() {
		f.Severity = Warning
		f.Advice += " Linking a module discards its annotations; check its .o files to be sure."
	}
	return f
}

// generated matches what compilers and macros add to a name, and change from build to build.
var generated = regexp.MustCompile(`\.(?:isra|constprop|part|cold|llvm|lto_priv|localalias|\d).*|^(__UNIQUE_ID_\D*|__(?:addressable|initcall)_\D*)\d.*`)

// BaseName strips the compiler's suffixes, such as .isra.0 and .cold, from a symbol.
func BaseName(symbol string) string { return generated.ReplaceAllString(symbol, "$1") }

// Identity is equal for the same fault in two builds. It ignores offsets, lines and compiler suffixes.
type Identity struct{ Rule, Kind, Object, Symbol, Target string }

// Identity returns what makes this fault the fault it is.
func (f *Finding) Identity() Identity {
	return Identity{f.Rule, f.Kind, f.Object, BaseName(f.Symbol), BaseName(f.Target)}
}

// Identify gives each finding an ID. Findings that are otherwise equal are told apart by their order.
// Stores and sent mail hold these IDs, so the text that is hashed must stay as it is.
func Identify(findings []Finding) {
	seen := map[string]int{}
	for n := range findings {
		f := &findings[n]
		text := fmt.Sprintf("%q", f.Identity()) + f.Detail
		if f.Variant != "" { // whichever further target shows it first
			text += " further"
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", text, seen[text]))
		f.ID = fmt.Sprintf("%x", sum[:6])
		seen[text]++
	}
}

// Scope is that of the finding's rule.
func (f Finding) Scope() Scope { return Of(f).Scope() }

// IsCompileError tells the findings that come from the log of a failure.
func (f Finding) IsCompileError() bool { return f.failed || f.Scope() == FailureScope }

// IsToolWarning tells those that only an object which compiles can show.
func (f Finding) IsToolWarning() bool { return f.Scope() == CompilerScope || f.Scope() == ObjtoolScope }
