package maintainers

import (
	"slices"
	"strings"
)

// A Branch is one of a git repository. Without a name it stands for the whole repository.
type Branch struct{ URL, Name string }

// Branches reads the entry's T: lines, which have the form "git URL [branch]".
func (e *Entry) Branches() []Branch {
	var all []Branch
	for _, line := range e.Trees {
		words := strings.Fields(line)
		n := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, "/") })
		if n < 0 {
			continue
		}
		b := Branch{URL: words[n]}
		if rest := words[n+1:]; len(rest) > 0 && !strings.HasPrefix(rest[0], "(") {
			b.Name = rest[0]
		}
		all = append(all, b)
	}
	return all
}

// Uses reports whether one of the entry's T: lines names the repository, with whatever branch.
func (e *Entry) Uses(url string) bool {
	return slices.ContainsFunc(e.Branches(), func(b Branch) bool { return SameRepository(b.URL, url) })
}

// SameRepository compares the last two parts of two URLs, as one repository is reached in many ways.
func SameRepository(a, b string) bool {
	key := func(url string) []string {
		url = strings.TrimSuffix(strings.TrimRight(url, "/"), ".git")
		parts := strings.FieldsFunc(url, func(c rune) bool { return c == '/' || c == ':' })
		return parts[max(0, len(parts)-2):]
	}
	return a != "" && slices.Equal(key(a), key(b))
}

// ArchDelegates returns who may take a change to a file under arch/ besides its owners. They maintain an
// entry that covers the file in every architecture, and that either keeps its whole directory or commits
// to the same repository as an owner.
func (f *File) ArchDelegates(path string) []string {
	arch, owners, delegates := f.ArchOwners(path)
	if arch == "" {
		return nil
	}
	inEveryArch := func(p Pattern) bool { return strings.HasPrefix(string(p), "arch/*/") && p.Match(path) }
	for _, e := range f.Entries {
		if slices.ContainsFunc(e.files, inEveryArch) && e.Covers(path) && slices.ContainsFunc(owners, e.sharesRepository) {
			delegates = append(delegates, e)
		}
	}
	return delegates.Maintainers()
}

func (e *Entry) sharesRepository(other *Entry) bool {
	return slices.ContainsFunc(other.Branches(), func(b Branch) bool { return e.Uses(b.URL) })
}

// Maintainers returns the entries' maintainers, without their reviewers.
func (es Entries) Maintainers() []string {
	return es.collect(func(e *Entry) []string { return e.Maintainers })
}
