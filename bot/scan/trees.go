package scan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/mail"
	"kvet/rules/maintainers"
)

// A source is what a merge's title says was merged. A topic branch of the same repository has no URL.
type source = maintainers.Branch

var mergeTitles = []*regexp.Regexp{
	regexp.MustCompile(`^Merge (?:remote-tracking )?(?:branch|tag|commit) '(?P<branch>[^']+)'(?: of (?P<url>\S+))?`),
	regexp.MustCompile(`^Merge (?P<url>\w+://\S+)`),                   // the repository's default branch
	regexp.MustCompile(`^Merge branch into \S+: '(?P<branch>[^']+)'`), // as tip writes it
}

func sourceOf(title string) source {
	for _, form := range mergeTitles {
		m := form.FindStringSubmatchIndex(title)
		if m == nil {
			continue
		}
		s := source{URL: string(form.ExpandString(nil, "$url", title, m)), Name: string(form.ExpandString(nil, "$branch", title, m))}
		// linux-next gathers some trees in branches of its own, such as fs-next.
		if s.URL == "linux-next" {
			s.URL = ""
		}
		return s
	}
	return source{}
}

// A tree is one of those that linux-next merges.
type tree struct {
	name   string
	branch maintainers.Branch
	// addresses are those on its line of Next/Trees. linux-next's own file has none.
	addresses []string
}

// A catalogue is Next/Trees. Each line has a name, in older releases the word "git", and URL#branch.
type catalogue []tree

func parseCatalogue(text string) catalogue {
	isURL := func(word string) bool { return strings.Contains(word, "/") }
	var all catalogue
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		n := slices.IndexFunc(words, isURL)
		if n < 1 {
			continue
		}
		t := tree{name: words[0]}
		t.branch.URL, t.branch.Name, _ = strings.Cut(words[n], "#")
		for _, a := range mail.ParseAddresses(strings.Join(slices.DeleteFunc(words, isURL), " ")) {
			t.addresses = append(t.addresses, a.Email)
		}
		all = append(all, t)
	}
	return all
}

func (c catalogue) named(name string) (tree, bool) {
	for _, t := range c {
		if t.name == name {
			return t, true
		}
	}
	return tree{}, false
}

// find returns the tree that a source is, unless there is none or it could be one of several.
func (c catalogue) find(s source) (tree, bool) {
	if t, ok := c.named(s.URL); ok {
		return t, true
	}
	var inRepository catalogue
	for _, t := range c {
		if !maintainers.SameRepository(s.URL, t.branch.URL) {
			continue
		}
		if t.branch.Name == s.Name {
			return t, true
		}
		inRepository = append(inRepository, t)
	}
	// A pull request names a tag, and no listed branch. Of "tip" and "tip-fixes", the first stands for both.
	for _, t := range inRepository {
		unrelated := func(other tree) bool { return !strings.HasPrefix(other.name, t.name) }
		if !slices.ContainsFunc(inRepository, unrelated) {
			return t, true
		}
	}
	return tree{}, false
}

// innermost returns the tree that a commit belongs to, and the index of the merge that took that tree in.
// The route is the merges that the commit came through, outermost first, and is not empty.
func (c catalogue) innermost(route []*git.Commit) (tree, int) {
	for n, merge := range slices.Backward(route) {
		if t, ok := c.find(sourceOf(merge.Title())); ok {
			return t, n
		}
	}
	// Older releases merge "tip/master". Further in, such a name is a topic branch: tip has a "perf/core".
	outermost := sourceOf(route[0].Title())
	remote, _, _ := strings.Cut(outermost.Name, "/")
	if t, ok := c.named(remote); ok && outermost.URL == "" {
		return t, 0
	}
	for n, merge := range slices.Backward(route) {
		if s := sourceOf(merge.Title()); s.URL != "" {
			return tree{name: s.URL, branch: s}, n
		}
	}
	return tree{name: cmp.Or(outermost.Name, route[0].Title())}, 0
}
