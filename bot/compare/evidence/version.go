package evidence

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/locate/rustsource"
)

// A version is a file as one kernel has it, and what that kernel's compiler made of it. All of it is
// found out when first needed.
type version struct {
	results *kbuild.Results
	search  *csource.Search
	file    string

	lines   []sourceLine
	cLines  []csource.Line
	objects []string
	listed  bool // objects
	sure    map[*csource.Branch]bool
	// markers are those of the active branches, for each reader that has been asked. They are nil for
	// one that could not be preprocessed.
	markers [][]byte
	// markersOfFailed are those in an object that does not compile, once that has been asked.
	markersOfFailed []byte
	// These are for a file in Rust.
	rustLines   []rustsource.Line
	rustOptions rustsource.Options
}

func (v *version) text() []byte { return v.results.Kernel.Tree.Read(v.file) }

func (v *version) lineAt(at int) sourceLine {
	if v.lines == nil {
		v.lines = describe(v.file, v.text())
	}
	if at < 0 || at >= len(v.lines) {
		return sourceLine{}
	}
	return v.lines[at]
}

// readers returns the objects that were made from the file or, failing those, what make prepare made from it.
func (v *version) readers() ([]string, error) {
	if v.listed {
		return v.objects, nil
	}
	v.listed = true
	for _, out := range v.results.Readers(v.file) {
		v.objects = append(v.objects, out.Unit.Object)
	}
	if len(v.objects) > 0 || strings.HasPrefix(v.file, "scripts/") {
		return v.objects, nil
	}
	made, err := v.results.Kernel.PreparedInto(v.file)
	// make prepare also builds programs for the host, which are no part of the kernel.
	v.objects = slices.DeleteFunc(made, func(name string) bool {
		return !strings.HasSuffix(name, ".s") && !kbuild.IsHeader(name) && !strings.HasPrefix(name, kbuild.RustDir+"/")
	})
	return v.objects, err
}

// branchAt returns the conditional branch that the line is in, or nil.
func (v *version) branchAt(at int) *csource.Branch {
	if isScript(v.file) || kbuild.IsRust(v.file) {
		return nil
	}
	if v.cLines == nil {
		v.cLines = csource.Lines(v.text())
		v.sure = map[*csource.Branch]bool{}
	}
	if at < 0 || at >= len(v.cLines) {
		return nil
	}
	return v.cLines[at].Branch
}

// surelyActive reports whether every reader compiled the branch. It knows the two commonest kinds, which
// spares most patches a run of the preprocessor.
func (v *version) surelyActive(b *csource.Branch) bool {
	if b == nil {
		return true
	}
	sure, known := v.sure[b]
	if !known {
		sure = (v.isOwnGuard(b) || v.isEnabledSymbol(b)) && v.surelyActive(b.Parent)
		v.sure[b] = sure
	}
	return sure
}

// isOwnGuard reports whether the branch is an include guard that nothing else can have defined.
func (v *version) isOwnGuard(b *csource.Branch) bool {
	if b.Guard == "" || strings.HasPrefix(b.Guard, "CONFIG_") || v.onCommandLine(b.Guard) {
		return false
	}
	return !slices.ContainsFunc(v.search.Defining(b.Guard), v.isOtherFileRead)
}

// isEnabledSymbol reports whether the branch is an #ifdef of a Kconfig symbol that is on, and stays on.
func (v *version) isEnabledSymbol(b *csource.Branch) bool {
	symbol, ok := strings.CutPrefix(b.Ifdef(), "CONFIG_")
	if !ok || !v.results.Kernel.Enabled(symbol) || v.onCommandLine(b.Ifdef()) {
		return false
	}
	undefining := v.search.Undefining(b.Ifdef())
	return !slices.Contains(undefining, v.file) && !slices.ContainsFunc(undefining, v.isOtherFileRead)
}

func (v *version) isOtherFileRead(file string) bool {
	return file != v.file && v.results.CountReaders(file) > 0
}

func (v *version) onCommandLine(macro string) bool {
	return slices.ContainsFunc(v.results.Readers(v.file), func(out *kbuild.Output) bool {
		return strings.Contains(out.Unit.Command(), macro)
	})
}

// mostAsked bounds the objects that are preprocessed for one file.
const mostAsked = 4

// activeIn asks the preprocessor in which objects the branch is active, until it has found one.
// If asked is false, none could be preprocessed.
func (v *version) activeIn(ctx context.Context, b *csource.Branch) (objects []string, asked bool, err error) {
	for n, out := range v.toAsk() {
		if n == len(v.markers) {
			if len(objects) > 0 {
				break
			}
			macros, err := kbuild.ProbeOf(v.results.Kernel).Macros(ctx, out.Unit, v.file, csource.Probe(v.text(), v.cLines))
			if err != nil {
				return nil, false, err
			}
			v.markers = append(v.markers, markersIn(macros))
		}
		asked = asked || v.markers[n] != nil
		if bytes.Contains(v.markers[n], []byte(b.Marker())) {
			objects = append(objects, out.Unit.Object)
		}
	}
	return objects, asked, nil
}

// markersIn picks the markers from the tens of thousands of macros that a kernel source ends with.
func markersIn(macros []byte) []byte {
	if macros == nil {
		return nil
	}
	markers := []byte{}
	for line := range bytes.Lines(macros) {
		if csource.IsMarker(line) {
			markers = append(markers, line...)
		}
	}
	return markers
}

// toAsk puts one reader in each language first, as C and assembly see different halves of many headers.
func (v *version) toAsk() []*kbuild.Output {
	readers := slices.Clone(v.results.Readers(v.file))
	for n, out := range readers {
		if csource.IsAssembly(out.Unit.Source) != csource.IsAssembly(readers[0].Unit.Source) {
			readers[1], readers[n] = readers[n], readers[1]
			break
		}
	}
	return readers[:min(len(readers), mostAsked)]
}

// skippedBranches gives all lines of a file that the preprocessor skipped one reason, which names the first.
type skippedBranches struct {
	added, removed []*csource.Branch
	unasked        bool
	// No later patch can compile a line that is gone, so the removed lines have an outcome of their own.
	ofAdded, ofRemoved outcome
}

func (s *skippedBranches) add(b *csource.Branch, asked, removed bool) *outcome {
	s.unasked = s.unasked || !asked
	list, o := &s.added, &s.ofAdded
	if removed {
		list, o = &s.removed, &s.ofRemoved
	}
	if len(*list) == 0 || (*list)[len(*list)-1] != b {
		*list = append(*list, b)
	}
	*o = outcome{state: IsUnchecked, inactive: true, unbuilt: true, final: removed}
	return o
}

func (s *skippedBranches) explain() {
	branches := s.added
	if len(branches) == 0 {
		branches = s.removed
	}
	if len(branches) == 0 {
		return
	}
	distinct := map[*csource.Branch]bool{}
	for _, b := range branches {
		distinct[b] = true
	}
	reason := fmt.Sprintf("code changed under %.60q at line %d", branches[0].Directive, branches[0].Line)
	switch {
	case s.unasked:
		reason += ", and the preprocessor could not be asked whether that is active"
	case len(distinct) > 1:
		reason += fmt.Sprintf(", which is inactive in this configuration, as are %d more such branches", len(distinct)-1)
	default:
		reason += ", which is inactive in this configuration"
	}
	s.ofAdded.reason = reason
	s.ofRemoved.reason = reason
}
