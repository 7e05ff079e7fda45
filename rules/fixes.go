package rules

import (
	"fmt"
	"regexp"
	"strings"
)

var _ = register(&Rule{
	Name:    "fixes",
	Summary: "a Fixes tag is wrong",
	Doc: `Finds a Fixes tag that does not have at least 12 digits and then the commit's
subject in ("..."), all on one line. It also finds one whose commit has another
subject, or is no ancestor of the patch.

Why: the stable trees choose their patches by these tags. One that names a
commit from before a rebase leads nowhere.

Fix: take the line from git log -1 --abbrev=12 --format='Fixes: %h ("%s")'.

Cannot see: a wrong hash, where the history is shallow or the base is a guess. A
commit that is not found then proves nothing. It is only ever a warning.`,
	check: perMessage(checkFixes),
	rank:  30,
})

var (
	// A line of prose may start with the same word. A tag has a hash, or a link in its place.
	fixesTag  = regexp.MustCompile(`(?im)^[ \t]*fixes:[ \t]*((?:commit[ \t]+)?(?:([0-9a-f]{6,40})\b|https?://).*?)[ \t\r]*$`)
	fixesForm = regexp.MustCompile(`^[0-9a-f]+ \("(.*)"\)$`)
)

func checkFixes(m Message) []Finding {
	const mostTags = 50
	var found []Finding
	for _, tag := range fixesTag.FindAllStringSubmatch(m.Text, mostTags) {
		value, digits := tag[1], strings.ToLower(tag[2])
		var ref Reference
		if digits != "" {
			ref = m.Lookup(digits)
		}
		fault := faultOfFixes(value, digits, ref)
		if fault == "" {
			continue
		}
		f := Finding{Severity: Warning, Kind: fault, Detail: digits, Message: "the Fixes tag " + fault, Listing: []string{clip(tag[0])}}
		if ref.Hash != "" && !ref.Absent {
			f.Listing = append(f.Listing, "should be", fmt.Sprintf(`Fixes: %.12s ("%s")`, ref.Hash, ref.Subject))
		}
		found = append(found, f)
	}
	return found
}

// faultOfFixes returns the worst, or "".
func faultOfFixes(value, digits string, ref Reference) string {
	const leastDigits = 12
	form := fixesForm.FindStringSubmatch(value)
	switch {
	case digits == "":
		return "names no commit"
	case ref.Absent && ref.Hash == "":
		return "names a commit that is not in the history"
	case ref.Absent:
		return "names a commit that is no ancestor of this one"
	case len(digits) < leastDigits:
		return "has fewer than 12 digits"
	case form == nil && strings.Contains(value, `("`) && !strings.Contains(value, `")`):
		return "is not on one line"
	case form == nil:
		return `does not have the form: Fixes: HASH ("SUBJECT")`
	case ref.Hash != "" && strings.Join(strings.Fields(form[1]), " ") != strings.Join(strings.Fields(ref.Subject), " "):
		return "does not have the subject of its commit"
	}
	return ""
}
