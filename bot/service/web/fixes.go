package web

import (
	"fmt"
	"net/http"
	"slices"

	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A fix is a diff, with exactly what its rebuild showed.
type fix struct {
	Diff string
	// URL is that of the bare diff.
	URL   string
	Patch int
	// Targets are what it was rebuilt for. Gone are the faults that it removed, and Objects are where they were.
	Targets []string
	Gone    []report.Fault
	Objects []string
	// Left counts the patch's other faults, and Later the patches that were no part of the rebuild.
	Left, Later int
	Notes       []string
}

// fixesOf returns the fixes of all patches, in their order.
func fixesOf(result *report.Report) []fix {
	var all []fix
	for _, patch := range result.Patches {
		findings := report.OfPatch(result, patch.Number)
		for _, diff := range report.Fixes(findings) {
			f := describeFix(result, diff, findings)
			f.Patch = patch.Number
			f.Later = result.Patches[len(result.Patches)-1].Number - patch.Number
			all = append(all, f)
		}
	}
	return all
}

func describeFix(result *report.Report, diff string, findings []rules.Finding) fix {
	cleared := slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool { return f.Fix != diff })
	left := slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool { return f.Fix == diff || f.Severity == rules.Note })
	described := fix{Diff: diff, Gone: report.Faults(cleared), Left: len(report.Faults(left))}
	for _, f := range cleared {
		described.Targets = addOnce(described.Targets, targetOf(result, f))
		described.Objects = addOnce(described.Objects, f.Object)
		described.Notes = addOnce(described.Notes, f.FixNote)
	}
	return described
}

// addOnce leaves out what is empty, or in the list already.
func addOnce(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// linkedFixes gives each fix its address. That is whole where the site knows its own, so that it can be pasted into a shell.
func (s *site) linkedFixes(r *store.Review, result *report.Report) []fix {
	fixes := fixesOf(result)
	for n := range fixes {
		fixes[n].URL = fmt.Sprintf("%s/reviews/%d/fix/%d", s.config.Web.URL, r.ID, n+1)
	}
	return fixes
}

func rawFix(tx *store.Tx, r *store.Review, req *http.Request) string {
	result := tx.Report(r.ID)
	if result == nil {
		return ""
	}
	f, _ := numbered(fixesOf(result), req)
	return f.Diff
}
