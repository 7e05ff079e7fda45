//go:build measure

package measure

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/rules"
)

// A comparison sorts the complaints and findings of one mutation by which side has them.
type comparison struct {
	found  []complaint
	listed []complaint // missed, in a report that lists its cause as unchecked
	silent []complaint
	hidden []string // errors that are real, though the build does not get to them
	wrong  []string // errors that it does not confirm
	extra  []string // warnings that it does not confirm
}

// A trial holds kvet's findings against the build's answer to one mutation.
type trial struct {
	*campaign
	mutation   mutation
	answer     answer
	log        string
	complaints []complaint
	later      []complaint // objtool's, beyond an error that ends its run
	objects    map[string]linkedKernel
	findings   []rules.Finding                       // kvet's
	needs      map[string]map[string]map[string]bool // by variant and object
	lost       map[string]map[string]bool            // by variant and symbol
}

func (c *campaign) newTrial(m mutation, a answer) *trial {
	t := &trial{campaign: c, mutation: m, answer: a, log: lab.Read(c.t, a.log()), objects: map[string]linkedKernel{}, needs: map[string]map[string]map[string]bool{}}
	t.lost = map[string]map[string]bool{}
	t.complaints = readComplaints(t.log, t.linked)
	t.later = readComplaints(t.driveObjtoolOn(), t.linked)
	return t
}

// driveObjtoolOn gets past an error in the unwind hints, by hiding them from objtool.
func (t *trial) driveObjtoolOn() (log string) {
	failed := objtoolFailed.FindStringSubmatch(t.log)
	if failed == nil {
		return ""
	}
	return t.objtoolWithoutHints(t.object(t.answer, failed[1]), failed[1])
}

// objtoolWithoutHints takes the file of a linked object, and the name that the build has for it.
func (t *trial) objtoolWithoutHints(file, object string) (log string) {
	dir := t.t.TempDir()
	lab.Must(t.t, os.MkdirAll(path.Join(dir, path.Dir(object)), 0o755))
	lab.Run(t.t, dir, "objcopy", "--rename-section", ".discard.unwind_hints=.discard.unread", file, object)
	flags := []string{"--ibt", "--sls", "--retpoline", "--rethunk", "--link", "--dry-run"}
	if object != "vmlinux.o" {
		flags = append(flags, "--module")
	}
	return lab.Finish(t.t, lab.Command(dir, slices.Concat([]string{t.clean + "/tools/objtool/objtool"}, flags, []string{object})...)).Stderr
}

// linked takes a module or vmlinux, or any other object without its suffix.
func (t *trial) linked(module string) linkedKernel {
	if t.objects[module] == nil {
		t.objects[module] = readLinked(t.t, t.object(t.answer, module+".o"))
	}
	return t.objects[module]
}

func (t *trial) compare(report *report.Report) comparison {
	var result comparison
	for _, f := range report.Findings {
		for _, f.Object = range f.OtherObjects {
			report.Findings = append(report.Findings, f)
		}
	}
	for n, f := range report.Findings {
		report.Findings[n].Object = path.Clean(f.Object)
	}
	t.findings = report.Findings
	for _, c := range t.complaints {
		switch {
		case slices.ContainsFunc(report.Findings, func(f rules.Finding) bool { return t.same(c, f) }):
			result.found = append(result.found, c)
		case t.causeOf(c).namedIn(report.Unchecked):
			result.listed = append(result.listed, c)
		default:
			result.silent = append(result.silent, c)
		}
	}
	for _, f := range report.Findings {
		words := fmt.Sprintf("[%s] %s: %s: %s", f.Rule, f.Object, f.Symbol, f.Message)
		switch {
		case f.Severity == rules.Note || slices.ContainsFunc(t.complaints, func(c complaint) bool { return t.same(c, f) }):
		case f.Severity == rules.Warning:
			result.extra = append(result.extra, words)
		case t.hidden(f):
			result.hidden = append(result.hidden, words)
		default:
			result.wrong = append(result.wrong, words)
		}
	}
	return result
}

// same reports whether the finding is the complaint.
func (t *trial) same(c complaint, f rules.Finding) bool {
	module := t.moduleOf(f)
	switch c.topic {
	case failedObject:
		return f.Rule == "build" && f.Object == c.where
	case badHeader:
		return f.Rule == "build" && strings.HasPrefix(f.Object, "usr/include/") && strings.HasSuffix(f.File, "uapi/"+c.where)
	case compilerWarning:
		return f.Rule == "compiler" && f.File == c.where && strings.Contains(plainQuotes(f.Message), c.subject)
	case badSymbol:
		if f.Rule == "section" { // an export of init code
			return module == c.where && strings.Contains(f.Message, "EXPORT_SYMBOL") && (f.Target == c.subject || f.Symbol == c.subject)
		}
		return f.Rule == "link" && module == c.where && f.Target == c.subject && t.mentions(f.Object, f.Target)
	case sectionMismatch:
		return f.Rule == "section" && module == c.where && t.alias(module, f.Symbol, c.subject) && t.alias(module, f.Target, c.target)
	case objtoolFault:
		return module == c.where && (t.sameFault(c, f) || t.followsFromUndefined(c, f))
	default:
		return (c.where == "" || module == c.where) && strings.Contains(f.Message, c.subject)
	}
}

// moduleOf counts a finding outside any object, such as one in the linker script, to vmlinux.
func (t *trial) moduleOf(f rules.Finding) string {
	if module, known := t.modules[f.Object]; known {
		return module
	}
	return vmlinux
}

// mentions asks the symbol table, as ld names only the first few references to a symbol.
func (t *trial) mentions(object, symbol string) bool {
	if t.modules[object] == "" {
		return true
	}
	table := readSymbols(t.t, t.object(t.answer, object))
	_, defined := table.defined[symbol]
	return defined || table.undefined[symbol]
}

func (t *trial) alias(module, a, b string) bool {
	return rules.BaseName(a) == b || t.linked(module).symbol(a, 0) == t.linked(module).symbol(b, 0)
}

// sameFault takes any of the rules about machine code, as objtool prints one warning for a function and kvet shows a fault once.
func (t *trial) sameFault(c complaint, f rules.Finding) bool {
	if slices.Contains([]string{"build", "compiler", "link", "section", "cfi"}, f.Rule) {
		return false
	}
	linked := t.linked(c.where)
	symbol, offset := f.Symbol, f.Offset
	if strings.HasPrefix(symbol, ".") && t.modules[f.Object] != "" { // an offset in a section of that object alone
		symbol, offset = t.linked(strings.TrimSuffix(f.Object, ".o")).symbol(symbol, offset), 0
	}
	if linked.fault(symbol, offset, f.Message) == c.subject {
		return true
	}
	// kvet reports an entry point's unwind hint only where no reference to it shows the fault.
	return f.Rule == "endbr" && t.isEntryPoint(c) && linked.symbol(f.Target, 0) == c.subject
}

// followsFromUndefined reports whether objtool has only taken an undefined callee for one outside .noinstr.text.
// kvet shows that fault once, as the linker's.
func (t *trial) followsFromUndefined(c complaint, f rules.Finding) bool {
	if f.Rule != "link" || !strings.HasPrefix(f.Message, "undefined reference") {
		return false
	}
	for line := range strings.Lines(t.log) {
		match := objtoolLine.FindStringSubmatch(line)
		if match != nil && strings.Contains(line, "call to "+f.Target+"() leaves .noinstr.text") &&
			objtoolComplaint(match[1], match[2], t.linked(match[1])) == c {
			return true
		}
	}
	return false
}

func (t *trial) isEntryPoint(c complaint) bool {
	return slices.ContainsFunc(entryPoint.FindAllStringSubmatch(t.log, -1), func(match []string) bool {
		return objtoolComplaint(match[1], match[2], t.linked(match[1])) == c
	})
}

// hidden reports whether an error is real, though the build says nothing of it. It is not counted as found. That is:
//   - what lies beyond an entry point without ENDBR, at which objtool gives up;
//   - a reference to a symbol that objtool takes for the end of the one before it;
//   - an undefined symbol, where ld has given up at one that its script needs;
//   - an error on a further target, which a build of that confirms;
//   - a wrong pt_regs->ss, which no tool of the build knows.
func (t *trial) hidden(f rules.Finding) bool {
	module := t.moduleOf(f)
	switch {
	case f.Variant != "":
		return t.variantConfirms(f)
	case slices.ContainsFunc(t.later, func(c complaint) bool { return t.same(c, f) }):
		return true
	case f.Rule == "ptregs":
		return t.dropsSlotOfFrame(f)
	case f.Rule == "endbr" && strings.Contains(f.Message, "IRET_REGS"):
		return entryPoint.MatchString(t.log) && t.linked(module).lacksEndbr(f.Symbol)
	case f.Rule == "endbr":
		return t.linked(module).endsAnother(f.Target)
	case f.Rule == "link" && module == vmlinux && linkerStopped.MatchString(t.log):
		now := readSymbols(t.t, t.object(t.answer, "vmlinux.o"))
		before := readSymbols(t.t, t.clean+"/vmlinux.o")
		return now.undefined[f.Target] && !before.undefined[f.Target] && t.mentions(f.Object, f.Target)
	}
	return false
}

var slotPush = regexp.MustCompile(`^\s*push.*pt_regs->`)

// dropsSlotOfFrame goes by the kernel's own comment on the push that the slip deletes, as no tool of the build
// knows a pt_regs. With one slot fewer, nothing is written where ss should be.
func (t *trial) dropsSlotOfFrame(f rules.Finding) bool {
	m := t.mutation
	deleted := slotPush.MatchString(t.lines(m.file)[m.line-1]) && !slotPush.MatchString(m.with)
	return deleted && f.File == m.file && f.Line > m.line
}
