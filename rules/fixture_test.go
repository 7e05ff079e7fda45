package rules_test

import (
	"debug/elf"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/objcheck"
	"kvet/rules"
)

var (
	wantComment = regexp.MustCompile(`# (want|warn) (\w+) "(.*)"$`)
	directive   = regexp.MustCompile(`^# (object|mitigations|arch) (\S+)$`)
)

// A fixture is an assembly file, built. Each line with a want comment has a label, which ties a finding to it.
type fixture struct {
	program rules.Program
	files   []string
	lines   []string
}

func assemble(t *testing.T, text string) *fixture {
	f := &fixture{lines: strings.Split(text, "\n")}
	f.program.Machine = elf.EM_X86_64
	f.program.Mitigations = rules.Mitigations{IBT: true, SLS: true}
	assembler, macros := "as", "macros.inc"
	names, bodies := []string{""}, []string{""}
	for n, line := range f.lines {
		switch m := directive.FindStringSubmatch(line); {
		case m != nil && m[1] == "object":
			names, bodies = append(names, m[2]), append(bodies, "")
		case m != nil && m[1] == "arch":
			f.program.Machine = elf.EM_AARCH64
			f.program.Mitigations = rules.Mitigations{SLS: true}
			assembler, macros = "aarch64-linux-gnu-as", "macros-arm64.inc"
		case m != nil:
			var err error
			f.program.Mitigations, err = rules.ParseMitigations(strings.Split(m[2], ","))
			lab.Must(t, err)
		case wantComment.MatchString(line):
			line = fmt.Sprintf(".Lwant%d: %s\n.pushsection .discard.want%[1]d\n.quad .Lwant%[1]d\n.popsection", n, wantComment.ReplaceAllString(line, ""))
		}
		bodies[len(bodies)-1] += line + "\n"
	}
	dir, prelude := t.TempDir(), lab.Read(t, lab.Project("testdata/rules/"+macros))
	if len(names) > 1 { // what comes before the first object is for all
		prelude, names, bodies = prelude+bodies[0], names[1:], bodies[1:]
	}
	for n, name := range names {
		file := filepath.Join(dir, strconv.Itoa(n)+".o")
		lab.Run(t, dir, assembler, "-o", file, lab.Write(t, file+".s", prelude+".text\n"+bodies[n]))
		f.add(t, name, file)
	}
	return f
}

func (f *fixture) add(t *testing.T, name, file string) {
	o, err := objcheck.Parse(name, []byte(lab.Read(t, file)))
	lab.Must(t, err)
	module := ""
	if strings.HasSuffix(name, ".ko") {
		module = name
	}
	f.program.Add(o, module)
	f.files = append(f.files, file)
}

// runModpost shows the rules what the real one says of the built-in objects, once they are linked.
func (f *fixture) runModpost(t *testing.T) {
	dir := t.TempDir()
	link := []string{"ld", "-r", "-o", "vmlinux.o"}
	for n, o := range f.program.Objects {
		if f.program.Module(o) == "" {
			link = append(link, f.files[n])
		}
	}
	lab.Run(t, dir, link...)
	log := lab.Finish(t, lab.Command(dir, stub.Modpost(t, "x86_64"), "-M", "vmlinux.o")).Stderr
	f.program.Logs.Alone = map[string]string{}
	for _, o := range f.program.Objects {
		f.program.Logs.Alone[o.Name] = log
	}
}

func TestExportsOfLinux61(t *testing.T) {
	o := load(t, "link-ksymtab.s").program.Objects[0]
	summary := rules.Program{}.Summarise(rules.Compiled{Object: o, Validation: rules.Validation{Object: o}})
	lab.Equal(t, "exports", summary.Exports, []rules.Export{{Name: "for_all"}, {Name: "for_gpl", GPLOnly: true}, {Name: "for_some", Namespace: "SOME"}})
}

func load(t *testing.T, name string) *fixture {
	return assemble(t, lab.Read(t, lab.Project("testdata/rules/"+name)))
}

func TestFixtures(t *testing.T) {
	names, err := filepath.Glob(lab.Project("testdata/rules/*.s"))
	lab.Must(t, err)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			f := load(t, filepath.Base(name))
			if slices.Contains(f.lines, "# with modpost") {
				f.runModpost(t)
			}
			findings := f.program.Check()
			for n, line := range f.lines {
				want := wantComment.FindStringSubmatch(line)
				if want == nil {
					continue
				}
				severity := rules.Error
				if want[1] == "warn" {
					severity = rules.Warning
				}
				i := slices.IndexFunc(findings, func(found rules.Finding) bool {
					return slices.Contains(found.At.Section.Object.Pointers(fmt.Sprint(".discard.want", n)), found.At) &&
						found.Rule == want[2] && found.Severity == severity && regexp.MustCompile(want[3]).MatchString(found.Message)
				})
				if i < 0 {
					t.Errorf("line %d: no finding for: %s", n+1, line)
					continue
				}
				findings = slices.Delete(findings, i, i+1)
			}
			for _, extra := range findings {
				t.Errorf("unwanted: %s+%#x: %s", extra.Symbol, extra.Offset, extra.Message)
			}
		})
	}
}

// The rule's verdicts are compared with what really happens under a tracer.
func TestExitHooksAgainstTracer(t *testing.T) {
	f, dir := load(t, "tailcall-hooks.s"), t.TempDir()
	lab.Run(t, dir, "gcc", "-O2", "-fno-pie", "-fcf-protection=none", "-pg", "-mfentry", "-minstrument-return=call", "-c", lab.Project("testdata/tracer/compiled.c"))
	f.add(t, "compiled", filepath.Join(dir, "compiled.o"))
	cases, flagged := "", map[string]bool{}
	for _, o := range f.program.Objects {
		for _, s := range o.Symbols {
			if strings.HasPrefix(s.Name, "case_") {
				cases += "CASE(" + s.Name + ")\n"
			}
		}
	}
	for _, found := range f.program.Check() {
		flagged[found.Symbol] = true
	}
	lab.Write(t, dir+"/cases.h", cases)
	lab.Run(t, dir, append([]string{
		"gcc", "-O2", "-I.", "-no-pie", "-mgeneral-regs-only", "-Wl,-z,noexecstack", "-o", "tracer", lab.Project("testdata/tracer/tracer.c"),
	}, f.files...)...)
	unbalanced := strings.Fields(lab.Run(t, dir, "./tracer"))
	slices.Sort(unbalanced)
	lab.Equal(t, "unbalanced traces", unbalanced, slices.Sorted(maps.Keys(flagged)))
	lab.Equal(t, "wrong forms", len(unbalanced), 12)
}

func TestTailCallCounts(t *testing.T) {
	f := assemble(t, `
.type near, @function
near: ret
END near
FUNC callee
	call __fentry__
	ret
END callee
FUNC caller
	call __fentry__
	jz near
	js elsewhere
	jc 1f
	jmp *%rax
1:	jmp.d32 callee
END caller
FUNC notrace
	jmp elsewhere
END notrace`)
	lab.Equal(t, "counts", rules.CountTailCalls(&f.program.Program), rules.TailCallCounts{
		Functions: 4, Traced: 2, TailCalls: 5, FromTraced: 4, ToTraced: 1, ToNotrace: 1, Indirect: 1, Unresolved: 1, Short: 2, Conditional: 2,
	})
}

func TestTrampolines(t *testing.T) {
	f := assemble(t, `
FUNC installer
	sub $8, %rsp
	movq $pushes_own, 24(%rdi)
	lea jumps_back(%rip), %rax
	mov %rax, (%rsi)
	movq $callback, (%rdx)
	movq $only_a_local, (%rsp)
	cmp $only_compared, %rdi
END installer
FUNC pushes_own
	push %rax
	LEAVE_
END pushes_own
FUNC callback
	endbr64
	LEAVE_
END callback
.irp name, jumps_back, only_a_local, only_compared
LABEL \name
	NOTE noendbr
	jmp *%rax
	int3
.endr`)
	replaced := assemble(t, fmt.Sprintf(installed, "replaced"))
	kept := assemble(t, fmt.Sprintf(installed, "kept"))
	census := rules.NewCensuses()[0]
	added := census.Count(&replaced.program, &f.program, 3)
	if len(added) != 2 || added[0].Name != "pushes_own" || added[1].Name != "jumps_back" {
		t.Fatalf("found %v", added)
	}
	lab.Equal(t, "grew", census.Grew(), true)
	lab.Equal(t, "whose referrers to look for", census.Survey(&kept.program)[1:], []rules.Question{{Kind: rules.PointersInArch, Symbol: "kept"}})
	found := census.Judge(&kept.program)
	lab.Equal(t, "findings", len(found), 1)
	lab.Equal(t, "patch", found[0].Patch, 3)
	lab.Contains(t, string(found[0].Severity)+" "+found[0].Message, "warning jumps_back", "already has kept")
}

func TestEntryPointThatLosesItsEndbrIsNoTrampoline(t *testing.T) {
	const stored = "FUNC installer\nmovq $entry, (%%rdi)\nEND installer\nLABEL entry\n%s\nint3"
	entry := assemble(t, fmt.Sprintf(stored, "endbr64\njmp *%rax"))
	bare := assemble(t, fmt.Sprintf(stored, "jmp *%rax"))
	returning := assemble(t, fmt.Sprintf(stored, "push %rax\nret"))
	census := rules.NewCensuses()[0]
	lab.Equal(t, "added by losing the ENDBR", len(census.Count(&entry.program, &bare.program, 1)), 0)
	census.Count(&bare.program, &entry.program, 2)
	lab.Equal(t, "added by making a return address", len(census.Count(&entry.program, &returning.program, 3)), 1)
	lab.Equal(t, "grew, as getting the ENDBR back removed none", census.Grew(), true)
}

const installed = `
FUNC installer
	movq $%[1]s, 24(%%rdi)
END installer
FUNC %[1]s
	push %%rax
	LEAVE_
END %[1]s`

func TestRulesThatCannotRunAreNamed(t *testing.T) {
	f := assemble(t, "# mitigations ibt\nret\nnop")
	lab.Equal(t, "findings", len(f.program.Check()), 0)
	skipped := f.program.Skipped()
	lab.Equal(t, "skipped", len(skipped), 1)
	lab.Equal(t, "rule", skipped[0].Name, "sls")
}

// The value is what the first release gave. Stored decisions and sent mail refer to findings by it.
func TestIDsStayAsReleased(t *testing.T) {
	findings := []rules.Finding{{Rule: "sls", Kind: "missing int3 after ret", Object: "a.o", Symbol: "f"}}
	rules.Identify(findings)
	lab.Equal(t, "ID", findings[0].ID, "4d8f008fd0fd")
}

func TestInferredMitigations(t *testing.T) {
	for text, want := range map[string]string{
		"ret\nret":                    "[]",
		"endbr64\nLEAVE_\nret":        "[ibt sls]",
		"jmp __x86_return_thunk\nret": "[sls rethunk retpoline]",
	} {
		lab.Equal(t, text, fmt.Sprint(rules.InferMitigations(assemble(t, text).program.Objects).Names()), want)
	}
}

func TestFinishedModuleGivesOnlyWarnings(t *testing.T) {
	found := assemble(t, "ret\nnop\n.section .gnu.linkonce.this_module").program.Check()
	lab.Equal(t, "severity", found[0].Severity, rules.Warning)
}

func TestMoreCodeTables(t *testing.T) {
	f := assemble(t, "a: nop\n.section .new_sites\n.quad a")
	lab.Equal(t, "findings", len(f.program.Check()), 1)
	f.program.Tables = []string{".new_sites"}
	lab.Equal(t, "findings", len(f.program.Check()), 0)
}

func TestIdentityIgnoresCompilerSuffixes(t *testing.T) {
	findings := []rules.Finding{{Symbol: "f.isra.0.cold", Offset: 8}, {Symbol: "f"}}
	again := []rules.Finding{{Symbol: "f.constprop.1", Offset: 99}}
	rules.Identify(findings)
	rules.Identify(again)
	if findings[0].ID != again[0].ID || findings[0].ID == findings[1].ID {
		t.Errorf("IDs %s %s %s", findings[0].ID, findings[1].ID, again[0].ID)
	}
}

func TestEachRuleExplainsItself(t *testing.T) {
	for _, r := range rules.All {
		lab.Contains(t, r.Doc, "Why: ", "Fix: ", "Cannot see: ")
	}
}
