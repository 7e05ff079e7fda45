package service

import (
	"errors"
	"path"

	"kvet/bot/git"
	"kvet/bot/review"
	"kvet/mail"
)

// errOtherProject ends the review of a series for U-Boot, Xen or the like, which have an arch/ too.
const errOtherProject = skipError("no submission: it changes no file of the tree, and adds none to a directory that it has")

// applySeries is review.FromSeries for mail that may be meant for another project.
func applySeries(r *git.Repo, series *mail.Series, hints review.Hints) (*review.Change, error) {
	change, err := review.FromSeries(r, series, hints)
	var applyErr *review.ApplyError
	switch {
	case err == nil && !concernsTree(series, change.Start):
		return nil, errOtherProject
	case errors.As(err, &applyErr):
		if head, headErr := r.Resolve("HEAD"); headErr == nil && !concernsTree(series, head.Tree) {
			return nil, errOtherProject
		}
	}
	return change, err
}

// concernsTree reports whether the series changes a file of the tree, or adds one to a directory that it has.
func concernsTree(series *mail.Series, tree git.Tree) bool {
	for _, patch := range series.Patches {
		for _, f := range patch.Files {
			if f.IsNew && hasDirectory(tree, path.Dir(f.NewName)) {
				return true
			}
			if !f.IsNew && tree.Lookup(f.OldName).Exists() {
				return true
			}
		}
	}
	return false
}

func hasDirectory(tree git.Tree, dir string) bool { return dir == "." || tree.Lookup(dir).IsDir() }
