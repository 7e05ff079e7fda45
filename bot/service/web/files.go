package web

import (
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/report"
	"kvet/rules"
)

// A changedFile says which targets compiled a file's changed lines, and why none did where that is so.
type changedFile struct {
	File    string   `json:"file"`
	Targets []string `json:"targets"`
	// Objects are the first of those that were compiled with the lines.
	Objects []string `json:"objects,omitempty"`
	// Unchecked has the reasons why some or all of the lines were not compiled.
	Unchecked []string `json:"unchecked,omitempty"`
	// Remark is for a file that has neither targets nor unchecked lines.
	Remark string `json:"remark,omitempty"`
}

// A fileList holds each file once, in the order in which they came.
type fileList struct {
	files  []*changedFile
	byName map[string]*changedFile
}

func (l *fileList) get(name string) *changedFile {
	if l.byName[name] == nil {
		l.byName[name] = &changedFile{File: name, Targets: []string{}}
		l.files = append(l.files, l.byName[name])
	}
	return l.byName[name]
}

// changedFiles also returns what is unchecked of files that did not change. It needs the changed
// paths only for a report that was stored without evidence.
func changedFiles(result *report.Report, paths []string) (files []*changedFile, others []evidence.Unchecked) {
	list := fileList{byName: map[string]*changedFile{}}
	if result.Evidence == nil {
		for _, path := range paths {
			list.get(path)
		}
	}
	for _, record := range result.Evidence {
		list.get(record.File).add(record, result)
	}
	for _, u := range result.Unchecked {
		file := list.byName[u.File]
		if file == nil {
			others = append(others, u)
			continue
		}
		file.Unchecked = addOnce(file.Unchecked, u.Reason+linesLeftOut(result, u))
	}
	for _, file := range list.files {
		if len(file.Targets) == 0 && len(file.Unchecked) == 0 {
			file.Remark = whyNoTarget(result, file.File)
		}
	}
	return list.files, others
}

func (f *changedFile) add(record evidence.Record, result *report.Report) {
	if record.State != evidence.IsCompiled && record.State != evidence.IsFailed && record.Compiled == 0 {
		return
	}
	if len(record.Targets) == 0 {
		f.Targets = addOnce(f.Targets, anyTarget(result))
	}
	for _, target := range record.Targets {
		f.Targets = addOnce(f.Targets, target)
	}
	for _, object := range record.Objects {
		f.Objects = addOnce(f.Objects, object)
	}
}

// linesLeftOut says how many changed lines a reason is about, where the evidence has them.
func linesLeftOut(result *report.Report, u evidence.Unchecked) string {
	count := 0
	for _, record := range result.Evidence {
		if record.File != u.File || record.Reason != u.Reason {
			continue
		}
		for _, lines := range slices.Concat(record.Added, record.Removed) {
			count += lines[1] - lines[0] + 1
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s)", report.Count(count, "changed line"))
}

func whyNoTarget(result *report.Report, file string) string {
	switch {
	case evidence.Prose(file):
		return "nothing to compile: it is documentation"
	case result.Evidence != nil:
		return "nothing to compile: only comments, blank lines or help text changed"
	case result.Config == "":
		return "nothing to compile"
	}
	return "checked for " + anyTarget(result) + "; the kvet of that time did not record which objects read the file"
}

// furtherProfile stands before each target but the first in a report's Config.
const furtherProfile = "; profile "

// targetNames returns the targets that a report was built for.
func targetNames(result *report.Report) []string {
	names := strings.Split(result.Target(), furtherProfile)
	for n := 1; n < len(names); n++ {
		names[n] = "profile " + names[n]
	}
	return names
}

// anyTarget is all that can be said of lines whose record names no target.
func anyTarget(result *report.Report) string {
	names := targetNames(result)
	if len(names) == 1 {
		return names[0]
	}
	return "one or more of: " + strings.Join(names, "; ")
}

// targetOf returns the target in which a finding first showed.
func targetOf(result *report.Report, f rules.Finding) string {
	switch {
	case f.BuiltFor != "":
		return f.BuiltFor
	case f.Profile != "":
		return "the profile " + f.Profile
	}
	return targetNames(result)[0]
}
