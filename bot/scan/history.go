package scan

import (
	"regexp"
	"slices"

	"kvet/bot/blame"
	"kvet/bot/git"
	"kvet/mail"
	"kvet/rules"
	"kvet/rules/maintainers"
)

// A history is the commits that are new in a scan, and the trees that they came through.
type history struct {
	repo     *git.Repo
	old, new *git.Commit
	commits  map[git.Hash]*git.Commit
	// spine is the line of merges that builds the new state, oldest first.
	spine     []*git.Commit
	routes    routes
	owners    *maintainers.File
	catalogue catalogue
	// configured are the contacts that the configuration has, by the name of a tree.
	configured map[string][]string
}

func newHistory(s Scan, since *git.Commit) (*history, error) {
	commits, err := s.New.Tree.Repo.Between(since, s.New, mostCommits)
	return &history{
		repo:       s.New.Tree.Repo,
		old:        since,
		new:        s.New,
		commits:    commits,
		spine:      git.FirstParents(commits, s.New.Hash),
		routes:     newRoutes(commits, s.New.Hash),
		owners:     blame.Owners(since.Tree),
		catalogue:  parseCatalogue(string(s.New.Tree.Read("Next/Trees"))),
		configured: s.Contacts,
	}, err
}

func (h *history) commit(hash git.Hash) (*git.Commit, error) {
	if c := h.commits[hash]; c != nil {
		return c, nil
	}
	return h.repo.Commit(hash)
}

// route returns the merges that a commit came through, outermost first. entry is the outermost, if known.
func (h *history) route(c, entry *git.Commit) []*git.Commit {
	if _, isNew := h.routes[c.Hash]; isNew || entry == nil {
		return h.routes.of(c)
	}
	// One side of a fault between two trees may have been in the old state already.
	before, err := h.commit(entry.Parents[0])
	if err != nil {
		return []*git.Commit{entry}
	}
	brought, err := h.repo.Between(before, entry, mostCommits)
	if err != nil || brought[c.Hash] == nil {
		return []*git.Commit{entry}
	}
	return newRoutes(brought, entry.Hash).of(c)
}

var linkTrailer = regexp.MustCompile(`(?im)^Link:[ \t]*<?([^\s>]+)`)

// describe fills in one side of the blame. entry is the outermost merge above the commit, if known.
func (h *history) describe(f *rules.Finding, c, entry *git.Commit) rules.Origin {
	o := rules.Origin{Commit: c.Hash.String(), Subject: c.Title(), Author: mail.Address{Name: c.Author.Name, Email: c.Author.Email}.String()}
	// The last link is the one that the maintainer's tools add, to the patch itself.
	if links := linkTrailer.FindAllStringSubmatch(c.Message, -1); links != nil {
		o.Link = links[len(links)-1][1]
	}
	var contacts []string
	if route := h.route(c, entry); len(route) > 0 {
		t, n := h.catalogue.innermost(route)
		o.Tree = t.name
		contacts = h.contactsOf(t, c, route[n:])
	}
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

// ancestors returns some first parents of the old state, ever further back, and the last that is within reach.
func (h *history) ancestors() []*git.Commit {
	const furthest, stride = 1024, 4
	var all []*git.Commit
	c := h.old
	for back, next := 1, 1; back <= furthest && len(c.Parents) > 0; back++ {
		parent, err := h.repo.Commit(c.Parents[0])
		if err != nil || !h.repo.HasTree(parent.Tree.Hash) { // the edge of a shallow or partial clone
			break
		}
		c = parent
		if back == next {
			all = append(all, c)
			next *= stride
		}
	}
	if c != h.old && !slices.Contains(all, c) {
		all = append(all, c)
	}
	return all
}
