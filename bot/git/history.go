package git

import (
	"container/heap"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Between returns the commits that tip has and base lacks, as "git log base..tip" does.
// It gives up past limit commits.
func (r *Repo) Between(base, tip *Commit, limit int) (map[Hash]*Commit, error) {
	w := ancestry{
		repo:     r,
		known:    map[Hash]*Commit{base.Hash: base, tip.Hash: tip},
		excluded: map[Hash]bool{base.Hash: true},
	}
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
			found[c.Hash] = c
			if c.Committer.When.Before(oldest) {
				oldest = c.Committer.When
			}
		}
		if err := w.visit(c); err != nil {
			return nil, err
		}
		if len(found) > 2*limit+slack {
			break
		}
		if c.Committer.When.Before(oldest) && w.onlyExcludedLeft() {
			spare--
		} else {
			spare = slack
		}
	}
	maps.DeleteFunc(found, func(hash Hash, _ *Commit) bool { return w.excluded[hash] })
	if len(found) > limit {
		return nil, fmt.Errorf("the range holds more than %d commits", limit)
	}
	return found, nil
}

// An ancestry is a walk from two commits towards the root, newest commit first.
type ancestry struct {
	repo     *Repo
	queue    newestFirst
	known    map[Hash]*Commit
	excluded map[Hash]bool // the base and its ancestors
}

func (w *ancestry) onlyExcludedLeft() bool {
	return !slices.ContainsFunc(w.queue, func(c *Commit) bool { return !w.excluded[c.Hash] })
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
	if w.excluded[c.Hash] {
		w.exclude(c.Parents)
	}
	return nil
}

// exclude marks the commits, and those of their ancestors that the walk has already met.
func (w *ancestry) exclude(hashes []Hash) {
	for todo := slices.Clone(hashes); len(todo) > 0; todo = todo[1:] {
		hash := todo[0]
		if w.excluded[hash] {
			continue
		}
		w.excluded[hash] = true
		if c := w.known[hash]; c != nil {
			todo = append(todo, c.Parents...)
		}
	}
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
		line = append(line, c)
		if len(c.Parents) == 0 {
			break
		}
	}
	slices.Reverse(line)
	return line
}

// RecentTitles returns those of the newest commits that tip has, in lower case. A shallow clone ends early.
func (r *Repo) RecentTitles(tip *Commit, limit int) map[string]bool {
	titles := map[string]bool{}
	for c := range r.Recent(tip, limit) {
		titles[strings.ToLower(c.Title())] = true
	}
	return titles
}

// Recent yields those commits, the newest first.
func (r *Repo) Recent(tip *Commit, limit int) iter.Seq[*Commit] {
	return func(yield func(*Commit) bool) {
		seen := map[Hash]bool{tip.Hash: true}
		for queue := (newestFirst{tip}); len(queue) > 0 && limit > 0; limit-- {
			c := heap.Pop(&queue).(*Commit)
			for _, hash := range c.Parents {
				if seen[hash] {
					continue
				}
				seen[hash] = true
				if parent, err := r.Commit(hash); err == nil {
					heap.Push(&queue, parent)
				}
			}
			if !yield(c) {
				return
			}
		}
	}
}
