package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kvet/rules/maintainers"
)

var _ = register(&Rule{
	Name:    "archack",
	Summary: "an arch commit has no owner's ack",
	Doc: `Finds a commit in a tree or a pull request that touches arch/A/ and has none of
the files' owners as its author or committer, or in an Acked-by, Reviewed-by or
Signed-off-by. Owners are as for archcc. The maintainers of an entry for every
architecture count too, if it keeps a whole directory such as arch/*/events/, or
if its T: line names an owner's repository. A pattern like arch/*/*/*ftrace* is
not enough. A commit is followed across rebases by the lines that it changes, so
it is reported once. An arch commit that first appears during the merge window
gets a note.

Why: by then the patch is on its way to Linus, and its architecture's
maintainers may never have seen it.

Fix: ask an owner for an ack, or send the commit through their tree.

Cannot see: an ack that was given on a list and not recorded. Merges and stable
backports are exempt. This is only ever a warning.`,
	MailedByDefault: true,
	check:           perCommit(checkArchAck),
	rank:            9,
})

func checkArchAck(commit Commit, known *maintainers.File) []Finding {
	involved := known.Audience(commit.Involved)
	var arches []string
	firstFile := map[string]string{}
	firstUnacked := map[string]string{}
	missing := map[string]maintainers.Entries{}
	for _, file := range commit.Files {
		arch, owners, _ := known.ArchOwners(file)
		if arch == "" {
			continue
		}
		if !slices.Contains(arches, arch) {
			arches = append(arches, arch)
			firstFile[arch] = file
		}
		people := owners.People()
		if len(people) > 0 && !involved.Any(people) && !involved.Any(known.ArchDelegates(file)) {
			firstUnacked[arch] = cmp.Or(firstUnacked[arch], file)
			missing[arch] = append(missing[arch], owners...)
		}
	}
	var found []Finding
	for _, arch := range arches {
		dir := "arch/" + arch
		if people := missing[arch].People(); len(people) > 0 {
			message := fmt.Sprintf("%s is changed without an ack from any of its maintainers: %s", dir, strings.Join(people, ", "))
			found = append(found, Finding{Severity: Warning, Kind: dir, File: firstUnacked[arch], Message: message})
		}
		if commit.Late {
			message := fmt.Sprintf("this change to %s first appears during the merge window", dir)
			found = append(found, Finding{Severity: Note, Kind: dir, File: firstFile[arch], Message: message})
		}
	}
	return found
}
