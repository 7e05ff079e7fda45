package service

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/review"
	"kvet/bot/review/repo"
	"kvet/bot/review/report"
	"kvet/bot/review/scan"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/rules"
)

const watchedTrees = "trees.git"

var dailyTag = regexp.MustCompile(`(?m)^([0-9a-f]{40})\trefs/tags/(next-\d{8})(\^\{\})?$`)

func watchCursor(tx *store.Tx, w config.Watch) (*store.Cursor, store.Tag) {
	cursor := tx.Cursor("tree " + w.Name)
	name, commit, _ := strings.Cut(cursor.Position, " ")
	return cursor, store.Tag{Name: name, Commit: commit}
}

// look fetches a watched tree's newest tag, and asks for a scan if that is new or has moved. The first
// tag that it sees is only noted.
func (s *Service) look(ctx context.Context, w config.Watch) error {
	var last store.Tag
	if err := s.store.Do(ctx, func(tx *store.Tx) { _, last = watchCursor(tx, w) }); err != nil {
		return err
	}
	now, failure := s.newestTag(ctx, w, last)
	defer s.nudge()
	return errors.Join(failure, s.store.Do(ctx, func(tx *store.Tx) {
		cursor, _ := watchCursor(tx, w)
		if failure != nil {
			cursor.Problem = failure.Error()
		} else {
			cursor.Position, cursor.Polled, cursor.Problem = now.Name+" "+now.Commit, s.Now(), ""
		}
		if tx.SaveCursor(cursor); failure == nil && last.Commit != "" && now.Commit != last.Commit {
			tx.Save(&store.Review{
				Kind: store.Scan, State: store.Ready, Sender: w.Name, Title: now.Name, Arrived: s.Now(),
				Subject: store.Subject{Old: last, New: now},
			})
		}
	}))
}

func (s *Service) newestTag(ctx context.Context, w config.Watch, last store.Tag) (store.Tag, error) {
	m, err := s.mirror(ctx, watchedTrees)
	if err != nil {
		return last, err
	}
	list, err := m.git(ctx, "ls-remote", "--tags", "--", w.URL, "next-*")
	newest := last
	for _, tag := range dailyTag.FindAllStringSubmatch(list, -1) {
		if tag[2] >= newest.Name { // an annotated tag is followed by its commit
			newest = store.Tag{Name: tag[2], Commit: tag[1]}
		}
	}
	if err == nil && newest != last {
		newest.Commit, err = m.fetch(ctx, w.URL, "refs/tags/"+newest.Name)
	}
	return newest, err
}

// withTags opens the tree together with tags of a watched one. A worker on another machine fetches them first.
func (s *Service) withTags(ctx context.Context, w config.Watch, tags ...store.Tag) (*repo.Repo, error) {
	m, err := s.mirror(ctx, watchedTrees)
	if err != nil {
		return nil, err
	}
	for _, tag := range tags {
		if _, err := m.git(ctx, "cat-file", "-e", tag.Commit); err != nil {
			if _, err := m.fetch(ctx, w.URL, "refs/tags/"+tag.Name); err != nil {
				return nil, err
			}
		}
	}
	return repo.Open(s.config.Tree, m.dir)
}

func (s *Service) scanTree(ctx context.Context, reviewer review.Reviewer, r *store.Review) (*review.Report, error) {
	n := slices.IndexFunc(s.config.Watches, func(w config.Watch) bool { return w.Name == r.Sender })
	if n < 0 {
		return nil, errors.New("this worker's config does not watch " + r.Sender)
	}
	old, now := r.Subject.Old, r.Subject.New
	tree, err := s.withTags(ctx, s.config.Watches[n], old, now)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	reviewer.Budget = s.config.Build.ScanBudget
	job := scan.Scan{Reviewer: reviewer, Title: old.Name + ".." + now.Name, Full: s.config.Watches[n].Full}
	if job.Old, err = tree.Resolve(old.Commit); err != nil {
		return nil, err
	}
	if job.New, err = tree.Resolve(now.Commit); err != nil {
		return nil, err
	}
	return job.Run(ctx)
}

// announce starts a thread for each fault of a scan that an opted-in subsystem wants to hear of.
func (s *Service) announce(tx *store.Tx, r *store.Review, result *review.Report) {
	p, written := s.Policy(tx), 0
	for _, f := range result.Findings {
		r.Subject.Withheld = r.Subject.Withheld || p.OnTree(r.Sender).Decide([]string{f.File, f.TargetFile}, nil).Withheld()
	}
	for _, f := range report.Faults(result.Findings) {
		files := []string{f.File, f.TargetFile}
		d := p.OnTree(r.Sender).Decide(files, nil)
		r.Subsystems = slices.Compact(slices.Sorted(slices.Values(append(r.Subsystems, d.Names()...))))
		if d.Skip != "" || !d.Wants(f.Rule) || !f.Severity.AtLeast(d.Least) || tx.Decided(store.Invalid, r.FindingKey(f.ID)) != "" {
			continue
		}
		draft := s.voice.Thread(result, f, s.page(r), s.Now())
		for _, w := range s.config.Watches {
			if w.Name == r.Sender {
				draft.Cc = append(draft.Cc, mailAddresses(w.Cc)...)
			}
		}
		d.Address(draft, files, draft.To...)
		if s.deposit(tx, r, d, draft, f.Findings()) {
			written++
		}
	}
	state := store.Faulty
	if result.Count(rules.Error)+result.Count(rules.Warning) == 0 {
		state = store.Clean
	}
	s.conclude(r, state, report.Tally(result.Findings)+", "+report.Count(written, "mail")+" written; "+report.Coverage(result))
}
