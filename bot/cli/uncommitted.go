package cli

import (
	"context"
	"sync"

	"kvet/bot/git"
)

// LeftOut starts to look for uncommitted changes that a check of HEAD leaves out. That takes a while in
// a kernel, so it goes on beside the review. The function that it returns waits for the files.
func (in Input) LeftOut(ctx context.Context, r *git.Repo) func() []string {
	if in.WorkTree || !in.endsAtHead(r) {
		return func() []string { return nil }
	}
	files := sync.OnceValue(func() []string {
		changed, _ := r.Modified(ctx) // a bare repository has none, and the review stands without them
		return changed
	})
	go files()
	return files
}

func (in Input) endsAtHead(r *git.Repo) bool {
	_, to, isRange := in.commitRange()
	switch {
	case !isRange:
		return len(in.Args) == 0
	case to == "":
		return true
	}
	tip, err := r.Resolve(to)
	if err != nil {
		return false
	}
	head, err := r.Resolve("HEAD")
	return err == nil && head.Hash == tip.Hash
}
