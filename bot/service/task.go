package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kvet/bot/check"
	"kvet/bot/compare"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/mail"
)

// A task is all that a worker needs from the store for one review.
type task struct {
	review *store.Review
	series *mail.Series
	err    error
	policy *policy.Policy
	// related is the mail that the series may build on, as far as the store has it.
	related []*mail.Message
	// watched is the newest tag of the first watched tree, if the series is to be tried there.
	watched store.Tag
	// These say whether that tree, and the [[tree]] called linux-next, were fetched within a day, and at the last try.
	watchCurrent, nextTreeCurrent bool
	// backlog is what the earlier scans of a watched tree have left.
	backlog report.Backlog

	// The review sets the rest. Only that of a pull request sets an outline, as it learns only then
	// what it touches.
	outline  *mail.Outline
	baseSure bool
	unproven []string
	progress latestProgress
}

// errHopeless marks a failure that lies in what was submitted, so that trying again is of no use.
var errHopeless = errors.New("it cannot be reviewed")

func hopeless(err error) bool {
	var apply *check.ApplyError
	return errors.Is(err, errHopeless) || errors.As(err, &apply) ||
		errors.Is(err, sandbox.ErrLimit) || errors.Is(err, compare.ErrBadObject) || errors.Is(err, compare.ErrBug)
}

// loadTask reads from the store all that the review needs. What cannot be read is left in the task's err.
func (w *worker) loadTask(tx *store.Tx, r *store.Review) *task {
	t := &task{review: r}
	t.err = w.env.catchPanic(func() error { return w.fillTask(tx, t) })
	return t
}

func (w *worker) fillTask(tx *store.Tx, t *task) error {
	t.policy = w.policy.current(tx)
	series, err := tx.Messages().Series(t.review)
	if err != nil {
		return err
	}
	t.series = series
	if t.review.Kind == store.Scan {
		t.backlog = tx.Backlogs().Get(t.review.Sender).Backlog
	}
	if t.review.Kind != store.Series {
		return nil
	}
	if len(w.env.config.Watches) > 0 {
		watch := w.env.config.Watches[0]
		decision := t.policy.Decide(policy.Posting{Paths: t.review.Subject.Outline.Paths})
		if decision.Follows(watch.Name) {
			t.watched = lastTag(tx, watch)
			t.watchCurrent = w.fetchedToday(watchCursor(tx, watch))
		}
	}
	for _, tree := range w.env.config.Trees {
		if tree.Name == config.LinuxNext {
			t.nextTreeCurrent = w.fetchedToday(treeCursor(tx, tree))
		}
	}
	t.related = relatedMail(tx, series)
	return nil
}

func (w *worker) fetchedToday(c *store.Cursor) bool {
	return c.Problem == "" && w.env.Now().Sub(c.Polled) < 24*time.Hour
}

// perform does the review. A panic makes it hopeless.
func (w *worker) perform(ctx context.Context, t *task) (*report.Report, error) {
	if t.err != nil {
		return nil, fmt.Errorf("%w: %w", errHopeless, t.err)
	}
	var result *report.Report
	err := w.env.catchPanic(func() (err error) {
		switch t.review.Kind {
		case store.Scan:
			result, err = w.scanner.scanDay(ctx, t)
		case store.Pull:
			result, err = w.reviewPull(ctx, w.reviewer, t)
		default:
			result, err = w.reviewSeries(ctx, w.reviewer, t)
		}
		return err
	})
	if errors.Is(err, errPanic) {
		return nil, fmt.Errorf("%w: %w", errHopeless, err)
	}
	return result, err
}
