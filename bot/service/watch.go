package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"kvet/bot/service/mirror"
	"kvet/bot/service/store"
	"kvet/config"
)

// watchedTrees is the name of the mirror that all watched trees share.
const watchedTrees = "trees.git"

// watchCursor returns the cursor of a watched tree. Its position is the name and commit of the newest tag
// that has been fetched. How far the tree has been scanned is another matter: see scannedUpTo.
func watchCursor(tx *store.Tx, w config.Watch) *store.Cursor {
	return tx.Cursors().Get("tree " + w.Name)
}

// lastTag returns the newest tag of a watched tree that has been fetched, or a zero one.
func lastTag(tx *store.Tx, w config.Watch) store.Tag {
	name, commit, _ := strings.Cut(watchCursor(tx, w).Position, " ")
	return store.Tag{Name: name, Commit: commit}
}

// pollWatch fetches a watched tree's newest tag, and asks for a scan of each tag that is new or has moved.
// The first time, it only notes the newest.
func (f *fetcher) pollWatch(ctx context.Context, w config.Watch) error {
	var last store.Tag
	var seen []string
	err := f.env.store.Do(ctx, func(tx *store.Tx) {
		last = lastTag(tx, w)
		seen = tx.Settings().SeenTags(w.Name)
	})
	if err != nil {
		return err
	}
	days, names, fetchErr := f.fetchNewDays(ctx, w, last, seen)
	storeErr := f.env.store.Do(ctx, func(tx *store.Tx) {
		cursor := watchCursor(tx, w)
		if fetchErr == nil {
			newest := askForScans(tx, w, last, days, f.env.arrival(tx, cursor, time.Time{}))
			cursor.Position = newest.Name + " " + newest.Commit
			tx.Settings().SetSeenTags(w.Name, names)
		}
		cursor.Note(f.env.Now(), fetchErr)
		tx.Cursors().Save(cursor)
	})
	f.env.wakeCoordinator()
	return errors.Join(fetchErr, storeErr)
}

func askForScans(tx *store.Tx, w config.Watch, last store.Tag, days []store.Tag, arrived time.Time) (newest store.Tag) {
	previous := last
	for _, day := range days {
		if last.Commit != "" && day.Commit != previous.Commit {
			tx.Reviews().Save(&store.Review{
				Kind:    store.Scan,
				State:   store.Ready,
				Sender:  w.Name,
				Title:   day.Name,
				Arrived: arrived,
				Subject: store.Subject{Old: previous, New: day},
			})
		}
		previous = day
	}
	return previous
}

// fetchNewDays returns the tags since the last, oldest first, and the names of all that the tree has.
func (f *fetcher) fetchNewDays(ctx context.Context, w config.Watch, last store.Tag, seen []string) (days []store.Tag, names []string, err error) {
	m, err := f.openMirror(ctx, watchedTrees)
	if err != nil {
		return nil, nil, err
	}
	all, err := m.Days(ctx, w.URL)
	if err != nil {
		return nil, nil, err
	}
	for _, day := range all {
		names = append(names, day.Name)
	}
	if len(seen) == 0 {
		// A store of an older format has only the last tag, whose date may lie ahead.
		upTo := min(last.Name, f.env.Now().Format("next-20060102"))
		seen = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name > upTo })
	}
	days, err = m.NewDays(ctx, w.URL, all, seen, last)
	return days, names, err
}

// mirrorWithDay returns the mirror that has a tag of a watched tree. A worker on another machine fetches it first.
func (f *fetcher) mirrorWithDay(ctx context.Context, w config.Watch, day store.Tag) (*mirror.Mirror, error) {
	m, err := f.openMirror(ctx, watchedTrees)
	if err != nil {
		return nil, err
	}
	return m, m.FetchDay(ctx, w.URL, day)
}

func (e *env) watchNamed(name string) (config.Watch, bool) {
	for _, w := range e.config.Watches {
		if w.Name == name {
			return w, true
		}
	}
	return config.Watch{}, false
}
