package evidence

import (
	"slices"

	"kvet/bot/kbuild"
)

// Read settles the lines that wait for a checker, in the files that it has read by the end of a patch. A line under
// an #if stays unchecked, as only the kernel's preprocessor is asked which are active.
func (l *Ledger) Read(c *kbuild.Checker, patch int, results *kbuild.Results) {
	for _, e := range l.entries {
		readers := results.Readers(e.change.Path)
		if e.patch > patch || len(readers) == 0 {
			continue
		}
		read := &outcome{state: IsRead, objects: []string{readers[0].Unit.Object}}
		conditional := &outcome{state: IsUnchecked, reason: "code changed under an #if, which may be inactive", final: true}
		v := &version{results: results, file: e.change.Path}
		for n := range e.lines {
			line := &e.lines[n]
			if line.reader != c {
				continue
			}
			line.outcome = read
			if b := v.branchAt(line.at); inC(v.file) && b != nil && b.Guard == "" {
				line.outcome = conditional
			}
		}
	}
}

// Unread says why the lines that wait for a checker will not get it. It reports whether there are any.
func (l *Ledger) Unread(c *kbuild.Checker, file, reason string) bool {
	unread := &outcome{state: IsUnchecked, reason: reason, final: true, reader: c}
	found := false
	for _, e := range slices.DeleteFunc(slices.Clone(l.entries), func(e *entry) bool { return e.change.Path != file }) {
		for n := range e.lines {
			if e.lines[n].reader == c {
				e.lines[n].outcome = unread
				found = true
			}
		}
	}
	return found
}

// Files returns all that the series changes.
func (l *Ledger) Files() []string {
	var files []string
	for _, e := range l.entries {
		files = append(files, e.change.Path)
	}
	slices.Sort(files)
	return slices.Compact(files)
}
