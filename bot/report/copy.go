package report

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"kvet/rules"
)

// saysWhomToCopy reports whether the finding only names addresses to add when the patch is sent.
func saysWhomToCopy(f rules.Finding) bool { return len(f.Cc) > 0 }

// WithCcNotes returns the report with other notes on whom to copy, or with none.
func WithCcNotes(r *Report, notes []rules.Finding) *Report {
	changed := *r
	changed.Findings = append(slices.DeleteFunc(slices.Clone(r.Findings), saysWhomToCopy), notes...)
	return &changed
}

// CcNotes returns the notes on whom to copy.
func CcNotes(findings []rules.Finding) []rules.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool { return !saysWhomToCopy(f) })
}

// JoinCcNotes makes one note for the series, which belongs to no patch, or none of none.
func JoinCcNotes(notes []rules.Finding) []rules.Finding {
	if len(notes) == 0 {
		return nil
	}
	joined := rules.Finding{Rule: notes[0].Rule, Severity: rules.Note, File: notes[0].File}
	var dirs []string
	for _, note := range notes {
		dirs = appendNew(dirs, archDir(note.File))
		joined.Cc = appendNew(joined.Cc, note.Cc...)
	}
	option := shellWord("--cc=" + strings.Join(joined.Cc, ","))
	joined.Message = fmt.Sprintf("when you send these changes to %s, add %s", strings.Join(dirs, ", "), option)
	return []rules.Finding{joined}
}

// archDir returns the first two parts of a path.
func archDir(file string) string {
	parts := strings.Split(file, "/")
	return path.Join(parts[:min(len(parts), 2)]...)
}

func appendNew(list []string, more ...string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
