package maintainers

import (
	"regexp"
	"strings"
)

// delegated matches a pattern for one whole directory in every architecture, such as arch/*/crypto/.
var delegated = regexp.MustCompile(`^arch/\*/[^*?]+/(\*/?)*$`)

// ArchOwners returns, for a path under arch/A/, the name A, the entries that own the path, and those
// that keep a directory of that name in every architecture.
func (f *File) ArchOwners(path string) (arch string, owners, keepers Entries) {
	parts := strings.SplitN(path, "/", 3)
	if len(parts) < 3 || parts[0] != "arch" {
		return "", nil, nil
	}
	arch = parts[1]
	forBoard := strings.Contains(path, "/boot/dts/") || strings.HasPrefix(parts[2], "mach-")
	for _, e := range f.Entries {
		owns, keeps := e.roleIn(arch, path)
		if forBoard && e.coversByName(path) {
			owns = true
		}
		if !owns && !keeps || anyMatch(e.excluded, path) {
			continue
		}
		if owns {
			owners = append(owners, e)
		} else {
			keepers = append(keepers, e)
		}
	}
	return arch, owners, keepers
}

// roleIn goes by the F: lines that match the path.
func (e *Entry) roleIn(arch, path string) (owns, keeps bool) {
	for _, p := range e.files {
		if !p.Match(path) {
			continue
		}
		if strings.HasPrefix(string(p)+"/", "arch/"+arch+"/") {
			owns = true
		}
		if delegated.MatchString(string(p)) {
			keeps = true
		}
	}
	return owns, keeps
}
