package evidence

import (
	"slices"

	"kvet/bot/compare/plan"
)

// A Record is the lines of one file, in one patch, that fared alike.
type Record struct {
	File  string `json:"file"`
	Patch int    `json:"patch,omitempty"`
	State State  `json:"state"`
	// Added counts lines in the file after the patch, and Removed in that before it. A change with no
	// lines, such as that of a binary file, has neither.
	Added   []Range `json:"added,omitempty"`
	Removed []Range `json:"removed,omitempty"`
	// Objects are the first of the Compiled objects that have the lines.
	Objects  []string `json:"objects,omitempty"`
	Compiled int      `json:"compiled,omitempty"`
	// Targets are those that compiled the lines. A record that names none leaves that to its report.
	Targets []string `json:"targets,omitempty"`
	// LeftOut counts the sources that are known to use the lines, and that a limit left out.
	LeftOut int    `json:"left_out,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// A Range is a first and a last line, counted from 1.
type Range [2]int

func extend(ranges []Range, number int) []Range {
	last := len(ranges) - 1
	if last >= 0 && ranges[last][1] == number-1 {
		ranges[last][1] = number
		return ranges
	}
	return append(ranges, Range{number, number})
}

// Unchecked is a file that no verdict fully covers.
type Unchecked struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
	// LeftOut names the first of the sources that a budget left out.
	LeftOut []string `json:"left_out,omitempty"`
	// Patches are those that it concerns. Without any, it concerns all.
	Patches []int `json:"patches,omitempty"`
	// Rule, if set, is the only one whose verdict is incomplete.
	Rule string `json:"rule,omitempty"`
}

// first returns as much of a list as a report names.
func first[T any](all []T) []T {
	const most = 50
	return all[:min(len(all), most)]
}

// Records returns the state of every changed line.
func (l *Ledger) Records() []Record {
	records := []Record{}
	for _, e := range l.entries {
		own := len(records)
		index := map[*outcome]int{}
		for _, line := range e.lines {
			n, seen := index[line.outcome]
			if !seen {
				records, n = addOnce(records, own, e.record(line.outcome))
				index[line.outcome] = n
			}
			r := &records[n]
			switch {
			case line.number == 0:
			case line.removed:
				r.Removed = extend(r.Removed, line.number)
			default:
				r.Added = extend(r.Added, line.number)
			}
		}
	}
	return records
}

// addOnce adds a record, unless one with the same grounds is there from that index on. It returns its index.
func addOnce(records []Record, from int, r Record) ([]Record, int) {
	for n := from; n < len(records); n++ {
		old := records[n]
		sameBuilds := slices.Equal(old.Objects, r.Objects) && slices.Equal(old.Targets, r.Targets)
		if old.State == r.State && old.Reason == r.Reason && sameBuilds {
			return records, n
		}
	}
	return append(records, r), len(records)
}

func (e *entry) record(o *outcome) Record {
	return Record{
		File:     e.change.Path,
		Patch:    e.patch,
		State:    o.state,
		Objects:  o.objects,
		Compiled: o.compiled,
		Targets:  o.targets,
		LeftOut:  len(o.leftOut),
		Reason:   o.reason,
	}
}

// Unchecked lists each file that has an unchecked line, once for each reason. After those come the
// gaps of single rules, and those about files that did not change.
func (l *Ledger) Unchecked() []Unchecked {
	list := uncheckedList{all: []Unchecked{}, index: map[[2]string]int{}}
	for _, e := range l.entries {
		for _, line := range e.lines {
			if line.state == IsUnchecked {
				list.add(Unchecked{File: e.change.Path, Reason: line.reason, LeftOut: first(line.leftOut)}, e.patch)
			}
		}
	}
	for _, note := range l.notes {
		list.add(note, note.Patches[0])
	}
	return list.all
}

type uncheckedList struct {
	all   []Unchecked
	index map[[2]string]int
}

// add takes patch 0 for none, as in a scan.
func (l *uncheckedList) add(u Unchecked, patch int) {
	key := [2]string{u.File, u.Reason}
	n, seen := l.index[key]
	if !seen {
		n = len(l.all)
		l.index[key] = n
		u.Patches = nil
		l.all = append(l.all, u)
	}
	if patch != 0 && !slices.Contains(l.all[n].Patches, patch) {
		l.all[n].Patches = append(l.all[n].Patches, patch)
	}
}

// Note lists a file as unchecked, whatever became of its lines. Patch 0 is none, as in a scan.
func (l *Ledger) Note(patch int, gap plan.Gap) {
	l.notes = append(l.notes, Unchecked{File: gap.File, Reason: gap.Reason, LeftOut: first(gap.LeftOut), Patches: []int{patch}, Rule: gap.Rule})
}
