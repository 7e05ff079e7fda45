package rules

import (
	"fmt"
	"slices"
	"strings"

	"kvet/rules/maintainers"
)

var _ = register(&Rule{
	Name:    "archcc",
	Summary: "an arch file changed without its maintainers on Cc",
	Doc: `Finds a patch that changes a file under arch/A/ and reached none of its owners:
the MAINTAINERS entries that match it through a pattern starting with arch/A/,
or for device trees and mach-* directories through N:. An M: or R: address in
To, Cc, From, Acked-by, Reviewed-by or Signed-off-by is enough. Reaching only an
owner's list, or only the keepers of a directory such as arch/*/crypto/, is a
warning. For a patch that has no recipients yet, a note says whom to add.

Why: a pattern like arch/*/*/*ftrace* makes get_maintainer.pl look satisfied
while nobody who knows the architecture has seen the change.

Fix: send it again with the addresses that the message names.

Cannot see: Bcc, or members of a list. Stable backports and patches posted under
a pull request are exempt. MAINTAINERS and .mailmap are read from the base.`,
	MailedByDefault: true,
	check:           perMail(checkArchCc),
	rank:            8,
})

// A gap is a set of files of one architecture that fell equally short of their owners.
type gap struct {
	arch     string
	severity Severity
	files    []string
	owners   maintainers.Entries
}

func checkArchCc(patch Patch, known *maintainers.File) []Finding {
	if patch.Exempt {
		return nil
	}
	reached := known.Audience(slices.Concat(patch.Involved, patch.Recipients))
	var gaps []gap
	for _, file := range patch.Files {
		arch, owners, keepers := known.ArchOwners(file)
		people, lists := owners.People(), owners.Lists()
		severity := Error
		switch {
		case len(people)+len(lists) == 0, reached.Any(people), len(people) == 0 && reached.Any(lists):
			continue
		case len(patch.Recipients) == 0:
			severity = Note
		case reached.Any(lists), reached.Any(keepers.People()), reached.Any(keepers.Lists()):
			severity = Warning
		}
		n := slices.IndexFunc(gaps, func(g gap) bool { return g.arch == arch && g.severity == severity })
		if n < 0 {
			n = len(gaps)
			gaps = append(gaps, gap{arch: arch, severity: severity})
		}
		gaps[n].files = append(gaps[n].files, file)
		gaps[n].owners = append(gaps[n].owners, owners...)
	}
	var found []Finding
	for _, g := range gaps {
		found = append(found, g.finding(reached, known.Audience(patch.CoverRecipients)))
	}
	return found
}

func (g gap) finding(reached, coverReached maintainers.Audience) Finding {
	f := Finding{Severity: g.severity, Kind: "arch/" + g.arch, File: g.files[0]}
	missing := slices.DeleteFunc(append(g.owners.People(), g.owners.Lists()...), reached.Has)
	what := map[Severity]string{
		Error:   "arch/%s is changed, but none of its maintainers was copied; add %s",
		Warning: "arch/%s is changed, and only a list or a neighbouring subsystem was copied; add %s",
		Note:    "arch/%s is changed; when you send this, copy %s",
	}
	f.Message = fmt.Sprintf(what[g.severity], g.arch, strings.Join(missing, ", "))
	if g.severity == Note {
		f.Cc = missing
	}
	if coverReached.Any(g.owners.People()) {
		f.Message += " (the cover letter reached them, but this patch did not)"
	}
	if len(g.files) > 1 {
		f.Listing = g.files
	}
	f.Advice = "The owners in MAINTAINERS are: " + strings.Join(g.owners.Names(), "; ") + "."
	return f
}
