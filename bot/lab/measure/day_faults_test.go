//go:build measure

package measure

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// A role is the part that a file plays in a fault. The file is chosen at random.
type role uint8

const (
	// The day changes these in a harmless way too. The two that are built in can use each other's symbols.
	inC role = iota
	inAssembly
	inVmlinux
	inOtherVmlinux
	// The includer is a source that reads the header. Nothing else changes either of them.
	inHeader
	inIncluder
)

// A rewrite replaces the text from, or else adds to the end of the file. NAME stands for the fault's own name.
type rewrite struct {
	in       role
	from, to string
}

// A recipe says how to plant a fault.
type recipe struct {
	rule, what string
	// yesterday is sound code that is there before the day.
	yesterday []rewrite
	// today has one commit, or two on different branches that are each sound alone.
	today []rewrite
}

func added(in role, text string) rewrite { return rewrite{in: in, to: text} }

// The pieces of code use no macro of the kernel's, so that they fit at the end of any source.
const (
	safeReturn = "jmp __x86_return_thunk"
	pointer    = ".pushsection .data; .quad NAME; .popsection"
	inInit     = `__attribute__((__section__(".init.text")))`
	callee     = `void NAME_callee(void); __attribute__((__noipa__)) void NAME_callee(void) {}`
	caller     = `void NAME_callee(void); void NAME(void); void NAME(void) { NAME_callee(); }`
)

func handWritten(body string) string {
	return ".pushsection .text; .code64; .globl NAME; .type NAME, @function; NAME: " + body + "; .size NAME, .-NAME; .popsection"
}

func inlined(assembly string) string { return `asm("` + assembly + `");` }

var recipes = []recipe{
	{rule: "build", what: "an undeclared name", today: []rewrite{added(inC, "int NAME = NAME_undeclared;")}},
	{rule: "compiler", what: "an unused function", today: []rewrite{added(inC, "static void NAME(void) {}")}},
	{rule: "link", what: "a call to nothing", today: []rewrite{added(inC, caller)}},
	{rule: "section", what: "a call to init code", today: []rewrite{added(inC, inInit+callee+caller)}},
	{rule: "objtool", what: "a push with no pop", today: []rewrite{added(inC, inlined(handWritten("push %rax; "+safeReturn)))}},
	{rule: "thunk", what: "a plain indirect call", today: []rewrite{added(inC, inlined(handWritten("call *%rax; "+safeReturn)))}},
	{rule: "sls", what: "a bare ret", today: []rewrite{added(inC, inlined(handWritten("ret; nop")))}},
	{rule: "endbr", what: "a pointer to code with no ENDBR", today: []rewrite{added(inC, inlined(handWritten(safeReturn)+"; "+pointer))}},
	{rule: "sls", what: "a bare ret in assembly", today: []rewrite{added(inAssembly, handWritten("ret; nop"))}},
	{rule: "build", what: "an unknown instruction", today: []rewrite{added(inAssembly, "NAME_instruction")}},

	{
		rule: "link", what: "two branches define one name",
		today: []rewrite{added(inVmlinux, "int NAME = 1;"), added(inOtherVmlinux, "int NAME = 2;")},
	},
	{
		rule: "link", what: "one branch removes a function, and another calls it",
		yesterday: []rewrite{added(inVmlinux, callee)},
		today:     []rewrite{{inVmlinux, callee, ""}, added(inOtherVmlinux, caller)},
	},
	{
		rule: "section", what: "one branch makes a function __init, and another calls it",
		yesterday: []rewrite{added(inVmlinux, callee)},
		today:     []rewrite{{inVmlinux, callee, inInit + callee}, added(inOtherVmlinux, caller)},
	},
	{
		rule: "endbr", what: "one branch removes an ENDBR, and another points there",
		yesterday: []rewrite{added(inAssembly, handWritten("endbr64; "+safeReturn))},
		today:     []rewrite{{inAssembly, "NAME: endbr64;", "NAME:"}, added(inVmlinux, inlined(pointer))},
	},
	{
		rule: "build", what: "one branch renames a header's macro, and another uses it",
		yesterday: []rewrite{added(inHeader, "#define NAME_old 1")},
		today:     []rewrite{{inHeader, "NAME_old", "NAME_new"}, added(inIncluder, "int NAME = NAME_old;")},
	},

	{
		rule: "build", what: "a header loses a macro",
		yesterday: []rewrite{added(inHeader, "#define NAME_value 1"), added(inIncluder, "int NAME = NAME_value;")},
		today:     []rewrite{{inHeader, "#define NAME_value 1", ""}},
	},
	{
		rule: "link", what: "a header's macro comes to call nothing",
		yesterday: []rewrite{added(inHeader, "#define NAME_callee schedule"), added(inIncluder, caller)},
		today:     []rewrite{{inHeader, "NAME_callee schedule", "NAME_callee NAME_absent"}},
	},
	{
		rule: "section", what: "a header's macro comes to mean __init",
		yesterday: []rewrite{added(inHeader, "#define NAME_place"), added(inIncluder, "NAME_place "+callee+caller)},
		today:     []rewrite{{inHeader, "NAME_place", "NAME_place " + inInit}},
	},
	{
		rule: "sls", what: "a header's macro comes to be a bare ret",
		yesterday: []rewrite{added(inHeader, `#define NAME_leave "`+safeReturn+`"`), added(inIncluder, inlined(handWritten(`" NAME_leave "`)))},
		today:     []rewrite{{inHeader, `NAME_leave "` + safeReturn, `NAME_leave "ret; nop`}},
	},
	{
		rule: "endbr", what: "a header's macro loses its ENDBR",
		yesterday: []rewrite{
			added(inHeader, `#define NAME_pad "endbr64"`),
			added(inIncluder, inlined(handWritten(`" NAME_pad "; `+safeReturn)+"; "+pointer)),
		},
		today: []rewrite{{inHeader, `NAME_pad "endbr64"`, `NAME_pad "nop"`}},
	},
}

// A plantedFault is a recipe with its files and branches chosen.
type plantedFault struct {
	recipe
	name  string
	files map[role]string
	// commits are those of the recipe's today.
	commits []dayCommit
}

func (p *plantedFault) edit(r rewrite) lab.Edit {
	named := strings.NewReplacer("NAME", p.name).Replace
	if r.from == "" {
		return lab.Append(p.files[r.in], "\n"+named(r.to)+"\n")
	}
	return lab.Replace(p.files[r.in], regexp.QuoteMeta(named(r.from)), named(r.to))
}

func (p *plantedFault) isIn(f rules.Finding) bool {
	return strings.Contains(fmt.Sprint(f.Symbol, f.Target, f.Message), p.name)
}

// culprits names the commit to blame, and then the one on the other side of the merge.
func (p *plantedFault) culprits(hashes map[string]string) []rules.Origin {
	commits := slices.Clone(p.commits)
	slices.SortFunc(commits, func(a, b dayCommit) int { return b.branch - a.branch })
	origins := make([]rules.Origin, 2)
	for n, c := range commits {
		origins[n] = rules.Origin{Commit: hashes[c.subject], Subject: c.subject, Tree: branchName(c.branch)}
	}
	return origins
}

func blamedFor(f rules.Finding) []rules.Origin {
	var origins []rules.Origin
	for _, o := range []rules.Origin{f.Origin, f.Other} {
		origins = append(origins, rules.Origin{Commit: o.Commit, Subject: o.Subject, Tree: o.Tree})
	}
	return origins
}

// judgeFindings returns how many of the faults the report has and blames rightly. It must have nothing else.
func judgeFindings(t *testing.T, r *report.Report, faults []*plantedFault, hashes map[string]string) (right int) {
	t.Helper()
	// Nobody has acked the generated commits under arch/.
	rest := slices.DeleteFunc(slices.Clone(r.Findings), func(f rules.Finding) bool { return f.Rule == "archack" })
	for _, p := range faults {
		found, misblamed := false, false
		for _, f := range rest {
			if !p.isIn(f) {
				continue
			}
			found = found || f.Rule == p.rule
			if got, want := blamedFor(f), p.culprits(hashes); !slices.Equal(got, want) {
				misblamed = true
				t.Errorf("%s: %s [%s] is blamed on\n%v %s, and not on\n%v", p.what, f.Message, f.Rule, got, f.Unblamed, want)
			}
		}
		if !found {
			t.Errorf("%s: no finding of %s for %s in %v", p.what, p.rule, p.name, p.files)
		}
		if found && !misblamed {
			right++
		}
		rest = slices.DeleteFunc(rest, p.isIn)
	}
	for _, f := range rest {
		t.Errorf("a false %s: %s:%d: %s [%s], blamed on %q", f.Severity, f.File, f.Line, f.Message, f.Rule, f.Subject)
	}
	for _, f := range r.Fixed {
		t.Errorf("falsely said to be fixed: %s:%d: %s [%s]", f.File, f.Line, f.Message, f.Rule)
	}
	return right
}
