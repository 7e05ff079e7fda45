package repo

import (
	"container/heap"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// A Commit is a commit of the repository, or one that kvet made of a patch.
type Commit struct {
	Hash              Hash
	Tree              Tree
	Parents           []Hash
	Author, Committer object.Signature
	Message           string
}

// Title is the first paragraph of the message, on one line.
func (c *Commit) Title() string {
	title, _, _ := strings.Cut(strings.TrimSpace(c.Message), "\n\n")
	return strings.Join(strings.Fields(title), " ")
}

// Commit reads a commit.
func (r *Repo) Commit(hash Hash) (*Commit, error) {
	c, err := object.GetCommit(r.store, hash)
	if err != nil {
		return nil, fmt.Errorf("commit %s: %w", hash, err)
	}
	return &Commit{hash, Tree{r, c.TreeHash}, c.ParentHashes, c.Author, c.Committer, c.Message}, nil
}

// NewCommit records a commit in memory.
func (r *Repo) NewCommit(parent *Commit, tree Tree, author object.Signature, message string) (*Commit, error) {
	c := object.Commit{Author: author, Committer: author, Message: message, TreeHash: tree.Hash, ParentHashes: []Hash{parent.Hash}}
	encoded := &plumbing.MemoryObject{}
	if err := c.Encode(encoded); err != nil {
		return nil, err
	}
	body, _ := encoded.Reader() // memory cannot fail
	data, _ := io.ReadAll(body)
	return &Commit{r.store.write(plumbing.CommitObject, data), tree, c.ParentHashes, author, author, message}, r.Err()
}

// Between returns the commits that tip has and base lacks, as "git log base..tip" does.
// It gives up past limit commits.
func (r *Repo) Between(base, tip *Commit, limit int) (map[Hash]*Commit, error) {
	w := ancestry{repo: r, known: map[Hash]*Commit{base.Hash: base, tip.Hash: tip}, excluded: map[Hash]bool{base.Hash: true}}
	heap.Push(&w.queue, base)
	if tip.Hash != base.Hash {
		heap.Push(&w.queue, tip)
	}
	found := map[Hash]*Commit{}
	// Clocks lie, so the walk goes on a little after all that is left looks older than what was found.
	const slack = 100
	oldest := tip.Committer.When
	for spare := slack; len(w.queue) > 0 && spare > 0; {
		c := heap.Pop(&w.queue).(*Commit)
		if !w.excluded[c.Hash] {
			if found[c.Hash] = c; c.Committer.When.Before(oldest) {
				oldest = c.Committer.When
			}
		}
		if err := w.visit(c); err != nil {
			return nil, err
		}
		if len(found) > 2*limit+slack {
			break
		}
		if spare--; !c.Committer.When.Before(oldest) || slices.ContainsFunc(w.queue, func(c *Commit) bool { return !w.excluded[c.Hash] }) {
			spare = slack
		}
	}
	for hash := range found {
		if w.excluded[hash] {
			delete(found, hash)
		}
	}
	if len(found) > limit {
		return nil, fmt.Errorf("the range holds more than %d commits", limit)
	}
	return found, nil
}

type ancestry struct {
	repo     *Repo
	queue    newestFirst
	known    map[Hash]*Commit
	excluded map[Hash]bool
}

func (w *ancestry) visit(c *Commit) error {
	for _, hash := range c.Parents {
		if w.known[hash] == nil {
			parent, err := w.repo.Commit(hash)
			if errors.Is(err, plumbing.ErrObjectNotFound) {
				continue // the edge of a shallow clone
			}
			if err != nil {
				return err
			}
			w.known[hash] = parent
			heap.Push(&w.queue, parent)
		}
	}
	if !w.excluded[c.Hash] {
		return nil
	}
	for todo := slices.Clone(c.Parents); len(todo) > 0; todo = todo[1:] {
		if parent := w.known[todo[0]]; !w.excluded[todo[0]] {
			if w.excluded[todo[0]] = true; parent != nil {
				todo = append(todo, parent.Parents...)
			}
		}
	}
	return nil
}

type newestFirst []*Commit

func (q newestFirst) Len() int           { return len(q) }
func (q newestFirst) Less(i, j int) bool { return q[i].Committer.When.After(q[j].Committer.When) }
func (q newestFirst) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *newestFirst) Push(c any)        { *q = append(*q, c.(*Commit)) }
func (q *newestFirst) Pop() any {
	c := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return c
}

// FirstParents returns the line of commits that leads to tip within the set, oldest first.
func FirstParents(set map[Hash]*Commit, tip Hash) []*Commit {
	var line []*Commit
	for c := set[tip]; c != nil; c = set[c.Parents[0]] {
		if line = append(line, c); len(c.Parents) == 0 {
			break
		}
	}
	slices.Reverse(line)
	return line
}
