package scan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/review"
	"kvet/bot/review/repo"
	"kvet/mail"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// A history is the commits that are new in a scan, and the trees that they came through.
type history struct {
	repo     *repo.Repo
	old, new *repo.Commit
	commits  map[repo.Hash]*repo.Commit
	// spine is the line of merges that builds the new state, oldest first.
	spine []*repo.Commit
	// via gives for each new commit the merge on the spine that brought it in.
	via    map[repo.Hash]*repo.Commit
	owners *maintainers.File
	// catalogue is Next/Trees, which lists the trees of linux-next.
	catalogue string
}

func newHistory(old, now *repo.Commit, commits map[repo.Hash]*repo.Commit) *history {
	h := &history{
		repo: now.Tree.Repo, old: old, new: now, commits: commits, spine: repo.FirstParents(commits, now.Hash),
		via: map[repo.Hash]*repo.Commit{}, owners: review.Owners(old.Tree), catalogue: string(now.Tree.Read("Next/Trees")),
	}
	for _, c := range h.spine {
		h.via[c.Hash] = nil
		for todo := slices.Clone(c.Parents); len(todo) > 0; todo = todo[1:] {
			if _, seen := h.via[todo[0]]; !seen && commits[todo[0]] != nil {
				h.via[todo[0]], todo = c, append(todo, commits[todo[0]].Parents...)
			}
		}
	}
	return h
}

func (h *history) commit(hash repo.Hash) (*repo.Commit, error) {
	if c := h.commits[hash]; c != nil {
		return c, nil
	}
	return h.repo.Commit(hash)
}

var (
	mergeTitle  = regexp.MustCompile(`^Merge (?:remote-tracking )?(?:branch|tag|commit) '([^']+)'(?: of (\S+))?`)
	linkTrailer = regexp.MustCompile(`(?im)^Link:[ \t]*<?([^\s>]+)`)
)

// sameRepository compares URLs without what differs between ways to reach one repository.
func sameRepository(a, b string) bool {
	key := func(url string) string {
		parts := strings.Split(strings.TrimSuffix(strings.TrimRight(url, "/"), ".git"), "/")
		return strings.Join(parts[max(0, len(parts)-2):], "/")
	}
	return a != "" && key(a) == key(b)
}

// tree reads from a merge which tree it took in, and finds that tree's contacts.
func (h *history) tree(merge *repo.Commit) (name string, contacts []string) {
	if merge == nil {
		return "", nil
	}
	m := mergeTitle.FindStringSubmatch(merge.Title())
	if m == nil {
		return merge.Title(), nil
	}
	branch, url := m[1], m[2]
	remote, _, _ := strings.Cut(branch, "/")
	name = cmp.Or(url, branch)
	exact := false
	for line := range strings.Lines(h.catalogue) {
		words := strings.Fields(line)
		for _, word := range words {
			listed, listedBranch, _ := strings.Cut(word, "#")
			named := words[0] == url || url == "" && words[0] == remote
			// One repository may be listed with several branches.
			if exact || !named && !sameRepository(url, listed) {
				continue
			}
			name, contacts, exact = words[0], nil, named || listedBranch == branch
			for _, a := range mail.ParseAddresses(strings.Join(slices.DeleteFunc(slices.Clone(words), isURL), " ")) {
				contacts = append(contacts, a.Email)
			}
		}
	}
	for _, e := range h.owners.Entries {
		// A shared tree such as tip is in dozens of entries, so the branch must match too.
		if slices.ContainsFunc(e.Trees, func(t string) bool {
			words := strings.Fields(t)
			return len(words) > 1 && sameRepository(url, words[1]) && (len(words) == 2 || words[2] == branch)
		}) && len(contacts) < mostContacts {
			contacts = append(contacts, e.Maintainers...)
		}
	}
	return name, contacts
}

const mostContacts = 6

func isURL(word string) bool { return strings.Contains(word, "/") }

// describe fills in one side of the blame. merge is the one that brought the commit in, if known.
func (h *history) describe(f *rules.Finding, c, merge *repo.Commit) rules.Origin {
	o := rules.Origin{Commit: c.Hash.String(), Subject: c.Title(), Author: mail.Address{Name: c.Author.Name, Email: c.Author.Email}.String()}
	// The last link is the one that the maintainer's tools add, to the patch itself.
	if links := linkTrailer.FindAllStringSubmatch(c.Message, -1); links != nil {
		o.Link = links[len(links)-1][1]
	}
	var contacts []string
	o.Tree, contacts = h.tree(cmp.Or(merge, h.via[c.Hash]))
	contacts = append(contacts, c.Committer.Email)
	for _, file := range []string{f.File, f.TargetFile} {
		_, owners, _ := h.owners.ArchOwners(file)
		contacts = append(contacts, owners.People()...)
	}
	for _, address := range contacts {
		if !slices.Contains(f.Contacts, address) {
			f.Contacts = append(f.Contacts, address)
		}
	}
	return o
}
