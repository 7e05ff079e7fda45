package blame

import (
	"context"
	"errors"

	"kvet/bot/git"
	"kvet/rules"
)

// MessageOf returns a commit's message for the rules. History is the newest commit of the repository that it is known
// to come after, or nil if its base is a guess.
func MessageOf(ctx context.Context, c, history *git.Commit) rules.Message {
	r := c.Tree.Repo
	lookup := func(digits string) rules.Reference {
		isWhole := history != nil && !r.IsShallow()
		named, err := r.Resolve(digits)
		if err != nil {
			return rules.Reference{Absent: isWhole && errors.Is(err, git.ErrNoCommit)}
		}
		ref := rules.Reference{Hash: named.Hash.String(), Subject: named.Title()}
		if isWhole {
			isAncestor, err := r.IsAncestor(ctx, named, history)
			ref.Absent = err == nil && !isAncestor
		}
		return ref
	}
	return rules.Message{Text: c.Message, Author: rules.Person{Name: c.Author.Name, Email: c.Author.Email}, Lookup: lookup}
}
