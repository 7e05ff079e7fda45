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
	var files []string
	if !in.IsMail() {
		change, _, err := in.Change(ctx, c, r)
		if err != nil {
			return nil, err
		}
		for _, changed := range change.Start.Diff(change.Steps[len(change.Steps)-1].Commit.Tree) {
			files = append(files, changed.Path)
		}
		return files, nil
	}
	messages, _, err := in.Messages(ctx, c)
	if err == nil && len(messages) == 1 && messages[0].Number() == 0 {
		beside, _ := mail.ReadPath(filepath.Dir(in.Args[0])) // without them, it stands for nothing
		all, _ := mail.Assemble(beside)
		if n := slices.IndexFunc(all, func(s *mail.Series) bool { return s.Cover != nil && s.Cover.ID == messages[0].ID }); n >= 0 {
			messages = all[n].Patches
		}
	}
	for _, m := range messages {
		files = append(files, m.Paths()...)
	}
	return files, err
}

// Owners returns the entries of MAINTAINERS, as HEAD has it, that look after the files: the arch
// owners first, and unless archOnly all the others.
func Owners(r *repo.Repo, files []string, archOnly bool) (maintainers.Entries, error) {
	head, err := r.Resolve("HEAD")
	if err == nil {
		err = kbuild.CheckTree(head.Tree)
	}
	if err != nil {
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
