package service

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"kvet/bot/review"
	"kvet/bot/review/repo"
	"kvet/bot/review/scan"
	"kvet/bot/service/store"
	"kvet/config"
)

// watchedTrees is the name of the mirror that all watched trees share.
const watchedTrees = "trees.git"

// dailyTag matches a line of git ls-remote, and captures the commit and the name of the tag.
var dailyTag = regexp.MustCompile(`(?m)^([0-9a-f]{40})\trefs/tags/(next-\d{8})(\^\{\})?$`)

// watchCursor returns the cursor of a watched tree. Its position is a tag's name and commit.
func watchCursor(tx *store.Tx, w config.Watch) *store.Cursor { return tx.Cursor("tree " + w.Name) }

// lastTag returns the newest tag of a watched tree that has been fetched, or a zero one.
func lastTag(tx *store.Tx, w config.Watch) store.Tag {
	name, commit, _ := strings.Cut(watchCursor(tx, w).Position, " ")
	return store.Tag{Name: name, Commit: commit}
}

// pollWatch fetches a watched tree's newest tag, and asks for a scan if that is new or has moved. The
// first tag that it sees is only noted.
func (s *Service) pollWatch(ctx context.Context, w config.Watch) error {
	var last store.Tag
	if err := s.store.Do(ctx, func(tx *store.Tx) { last = lastTag(tx, w) }); err != nil {
		return err
	}
	newest, fetchErr := s.fetchNewestTag(ctx, w, last)
	storeErr := s.store.Do(ctx, func(tx *store.Tx) {
		cursor := watchCursor(tx, w)
		if fetchErr != nil {
			cursor.Problem = fetchErr.Error()
			tx.SaveCursor(cursor)
			return
		}
		cursor.Position = newest.Name + " " + newest.Commit
		cursor.Polled = s.Now()
		cursor.Problem = ""
		tx.SaveCursor(cursor)
		if last.Commit != "" && newest.Commit != last.Commit {
			tx.Save(&store.Review{
				Kind:    store.Scan,
				State:   store.Ready,
				Sender:  w.Name,
				Title:   newest.Name,
				Arrived: s.Now(),
				Subject: store.Subject{Old: last, New: newest},
			})
		}
	})
	s.wakeCoordinator()
	return errors.Join(fetchErr, storeErr)
}

func (s *Service) fetchNewestTag(ctx context.Context, w config.Watch, last store.Tag) (store.Tag, error) {
	m, err := s.openMirror(ctx, watchedTrees)
	if err != nil {
		return last, err
	}
	list, err := m.git(ctx, "ls-remote", "--tags", "--", w.URL, "next-*")
	if err != nil {
		return last, err
	}
	newest := last
	for _, match := range dailyTag.FindAllStringSubmatch(list, -1) {
		tag := store.Tag{Name: match[2], Commit: match[1]}
		// The later of two equal names wins: an annotated tag is followed by its commit.
		if tag.Name >= newest.Name {
			newest = tag
		}
	}
	if newest == last {
		return last, nil
	}
	newest.Commit, err = m.fetch(ctx, w.URL, "refs/tags/"+newest.Name)
	return newest, err
}

// mirrorWithTags returns the mirror that has those tags of a watched tree. A worker on another machine fetches them first.
func (s *Service) mirrorWithTags(ctx context.Context, w config.Watch, tags ...store.Tag) (*mirror, error) {
	m, err := s.openMirror(ctx, watchedTrees)
	if err != nil {
		return nil, err
	}
	for _, tag := range tags {
		if m.has(ctx, tag.Commit) {
			continue
		}
		if _, err := m.fetch(ctx, w.URL, "refs/tags/"+tag.Name); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (s *Service) watchNamed(name string) (config.Watch, bool) {
	for _, w := range s.config.Watches {
		if w.Name == name {
			return w, true
		}
	}
	return config.Watch{}, false
}

// scanTree reviews one day of a watched tree. The review's sender is the name of the tree.
func (s *Service) scanTree(ctx context.Context, reviewer review.Reviewer, r *store.Review) (*review.Report, error) {
	watch, ok := s.watchNamed(r.Sender)
	if !ok {
		return nil, errors.New("this worker's config does not watch " + r.Sender)
	}
	oldTag, newTag := r.Subject.Old, r.Subject.New
	m, err := s.mirrorWithTags(ctx, watch, oldTag, newTag)
	if err != nil {
		return nil, err
	}
	tree, err := repo.Open(s.config.Clone, m.dir)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	reviewer.Budget = s.config.Build.ScanBudget
	job := scan.Scan{Reviewer: reviewer, Title: oldTag.Name + ".." + newTag.Name, Full: watch.Full}
	job.Old, err = tree.Resolve(oldTag.Commit)
	if err != nil {
		return nil, err
	}
	job.New, err = tree.Resolve(newTag.Commit)
	if err != nil {
		return nil, err
	}
	return job.Run(ctx)
}
