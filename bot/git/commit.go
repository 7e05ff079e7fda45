package git

import (
	"fmt"
	"io"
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
	hash := r.store.write(plumbing.CommitObject, data)
	return &Commit{hash, tree, c.ParentHashes, author, author, message}, r.Err()
}
