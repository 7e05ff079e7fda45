package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/service/store"
	"kvet/config"
)

// watchedTrees is the name of the mirror that all watched trees share.
const watchedTrees = "trees.git"

// dailyTag matches a line of git ls-remote, and captures the commit and the name of the tag.
var dailyTag = regexp.MustCompile(`(?m)^([0-9a-f]{40})\trefs/tags/(next-\d{8})(\^\{\})?$`)

// watchCursor returns the cursor of a watched tree. Its position is the name and commit of the newest tag
// that has been fetched. How far the tree has been scanned is another matter: see scannedUpTo.
func watchCursor(tx *store.Tx, w config.Watch) *store.Cursor { return tx.Cursor("tree " + w.Name) }

// lastTag returns the newest tag of a watched tree that has been fetched, or a zero one.
func lastTag(tx *store.Tx, w config.Watch) store.Tag {
	name, commit, _ := strings.Cut(watchCursor(tx, w).Position, " ")
	return store.Tag{Name: name, Commit: commit}
}

// pollWatch fetches a watched tree's newest tag, and asks for a scan of each tag that is new or has moved.
// The first time, it only notes the newest.
func (f *fetcher) pollWatch(ctx context.Context, w config.Watch) error {
	var last store.Tag
	if err := f.env.store.Do(ctx, func(tx *store.Tx) { last = lastTag(tx, w) }); err != nil {
		return err
	}
	days, fetchErr := f.fetchNewDays(ctx, w, last)
	storeErr := f.env.store.Do(ctx, func(tx *store.Tx) {
		cursor := watchCursor(tx, w)
		cursor.Note(f.env.Now(), fetchErr)
		if fetchErr != nil {
			tx.SaveCursor(cursor)
			return
		}
		previous := last
		for _, day := range days {
			if last.Commit != "" && day.Commit != previous.Commit {
				tx.Save(&store.Review{
					Kind:    store.Scan,
					State:   store.Ready,
					Sender:  w.Name,
					Title:   day.Name,
					Arrived: f.env.Now(),
					Subject: store.Subject{Old: previous, New: day},
				})
			}
			previous = day
		}
		cursor.Position = previous.Name + " " + previous.Commit
		tx.SaveCursor(cursor)
	})
	f.env.wakeCoordinator()
	return errors.Join(fetchErr, storeErr)
}

// fetchNewDays returns the tags since the last, oldest first. It fetches only the newest, on which series
// are tried. Each of the others is fetched for its scan.
func (f *fetcher) fetchNewDays(ctx context.Context, w config.Watch, last store.Tag) ([]store.Tag, error) {
	m, err := f.openMirror(ctx, watchedTrees)
	if err != nil {
		return nil, err
	}
	days, err := m.remoteDays(ctx, w)
	if err != nil {
		return nil, err
	}
	days = slices.DeleteFunc(days, func(day store.Tag) bool { return day == last || day.Name < last.Name })
	if len(days) == 0 {
		return nil, nil
	}
	newest := &days[len(days)-1]
	newest.Commit, err = m.fetch(ctx, w.URL, "refs/tags/"+newest.Name)
	return days, err
}

// remoteDays lists the daily tags that a watched tree has now, oldest first.
func (m *mirror) remoteDays(ctx context.Context, w config.Watch) ([]store.Tag, error) {
	list, err := m.git(ctx, "ls-remote", "--tags", "--", w.URL, "next-*")
	if err != nil {
		return nil, err
	}
	commits := map[string]string{}
	for _, match := range dailyTag.FindAllStringSubmatch(list, -1) {
		// The later of two equal names wins: an annotated tag is followed by its commit.
		commits[match[2]] = match[1]
	}
	var days []store.Tag
	for _, name := range slices.Sorted(maps.Keys(commits)) {
		days = append(days, store.Tag{Name: name, Commit: commits[name]})
	}
	return days, nil
}

// errTagGone means that a commit is not on this machine, and that its tag has been forced or deleted.
var errTagGone = errors.New("the tree has moved or deleted the tag")

// fetchDay makes sure that the mirror has a tag's commit. Where the name is not known, any tag of the commit will do.
func (m *mirror) fetchDay(ctx context.Context, w config.Watch, day store.Tag) error {
	if m.has(ctx, day.Commit) {
		return nil
	}
	days, err := m.remoteDays(ctx, w)
	if err != nil {
		return err
	}
	n := slices.IndexFunc(days, func(other store.Tag) bool { return other == day || day.Name == "" && other.Commit == day.Commit })
	if n < 0 {
		return fmt.Errorf("%w %s", errTagGone, cmp.Or(day.Name, fmt.Sprintf("of %.12s", day.Commit)))
	}
	_, err = m.fetch(ctx, w.URL, "refs/tags/"+days[n].Name)
	return err
}

// mirrorWithDay returns the mirror that has a tag of a watched tree. A worker on another machine fetches it first.
func (f *fetcher) mirrorWithDay(ctx context.Context, w config.Watch, day store.Tag) (*mirror, error) {
	m, err := f.openMirror(ctx, watchedTrees)
	if err != nil {
		return nil, err
	}
	return m, m.fetchDay(ctx, w, day)
}

func (e *env) watchNamed(name string) (config.Watch, bool) {
	for _, w := range e.config.Watches {
		if w.Name == name {
			return w, true
		}
	}
	return config.Watch{}, false
}
