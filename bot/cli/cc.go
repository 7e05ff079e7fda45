package cli

import (
	"context"
	"path/filepath"
	"slices"

	"kvet/bot/review"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/config"
	"kvet/mail"
	"kvet/rules/maintainers"
)

// Files returns the paths that the input touches. Mail is not applied, so any one patch of a series
// will do. A cover letter on its own stands for the patches beside it.
func (in Input) Files(ctx context.Context, c *config.Config, r *repo.Repo) ([]string, error) {
	if in.IsMail() {
		return in.filesOfMail(ctx, c)
	}
	change, _, err := in.Change(ctx, c, r)
	if err != nil {
		return nil, err
	}
	last := change.Steps[len(change.Steps)-1]
	var files []string
	for _, changed := range change.Start.Diff(last.Commit.Tree) {
		files = append(files, changed.Path)
	}
	return files, nil
}

func (in Input) filesOfMail(ctx context.Context, c *config.Config) ([]string, error) {
	messages, _, err := in.Messages(ctx, c)
	if err != nil {
		return nil, err
	}
	if len(messages) == 1 && messages[0].Number() == 0 {
		messages = append(messages, patchesUnder(messages[0], filepath.Dir(in.Args[0]))...)
	}
	var files []string
	for _, m := range messages {
		files = append(files, m.Paths()...)
	}
	return files, nil
}

// patchesUnder returns the patches of a cover letter that are in the directory.
func patchesUnder(cover *mail.Message, dir string) []*mail.Message {
	beside, _ := mail.ReadPath(dir) // without them, it stands for nothing
	all, _ := mail.Assemble(beside)
	for _, s := range all {
		if s.Cover != nil && s.Cover.ID == cover.ID {
			return s.Patches
		}
	}
	return nil
}

// Owners returns the entries of MAINTAINERS, as HEAD has it, that look after the files: the arch
// owners first, and unless archOnly all the others.
func Owners(r *repo.Repo, files []string, archOnly bool) (maintainers.Entries, error) {
	head, err := r.Resolve("HEAD")
	if err != nil {
		return nil, err
	}
	if err := kbuild.CheckTree(head.Tree); err != nil {
		return nil, err
	}
	all := review.Owners(head.Tree)
	var entries maintainers.Entries
	for _, file := range files {
		_, owners, _ := all.ArchOwners(file)
		entries = append(entries, owners...)
	}
	for _, e := range all.Entries {
		if !archOnly && slices.ContainsFunc(files, e.Covers) {
			entries = append(entries, e)
		}
	}
	return entries, r.Err()
}
