package service

import (
	"context"
	"sync"
	"time"
)

// A workload is what one process is building. There are three ranks of work:
//
//   - A review starts at once. That of a series runs beside that of a day, so it never waits for one.
//   - A batch of another process's scan starts only while nothing else runs, and is then finished.
//   - A chore, or a batch of one, also starts only then, and is cancelled when a review starts.
type workload struct {
	mu      sync.Mutex
	reviews int
	spare   *spareWork
	// lastBusy is when the last work ended that was no chore.
	lastBusy time.Time
}

// spareWork is a batch or a chore.
type spareWork struct {
	idle   bool
	cancel func()
	ended  chan struct{}
}

// beginReview makes room for a review, until endReview is called.
func (w *workload) beginReview() {
	w.mu.Lock()
	w.reviews++
	spare := w.spare
	w.mu.Unlock()
	if spare == nil || !spare.idle {
		return
	}
	spare.cancel()
	// Once the chore has let go of its checkout, the review need not make another.
	select {
	case <-spare.ended:
	case <-time.After(2 * time.Second):
	}
}

func (w *workload) endReview() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reviews--
	w.lastBusy = time.Now()
}

// ifFree does the work of a batch or a chore if nothing else is running, and reports whether it did.
func (w *workload) ifFree(ctx context.Context, idle bool, work func(context.Context)) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	spare := &spareWork{idle: idle, cancel: cancel, ended: make(chan struct{})}
	if !w.beginSpare(spare) {
		return false
	}
	defer w.endSpare(spare)
	work(ctx)
	return true
}

func (w *workload) beginSpare(spare *spareWork) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reviews > 0 || w.spare != nil {
		return false
	}
	w.spare = spare
	return true
}

func (w *workload) endSpare(spare *spareWork) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spare = nil
	if !spare.idle {
		w.lastBusy = time.Now()
	}
	close(spare.ended)
}

// quietFor reports whether nothing is running, and for that long nothing has but chores.
func (w *workload) quietFor(d time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reviews == 0 && w.spare == nil && time.Since(w.lastBusy) >= d
}

func (w *workload) waitUntilFree(ctx context.Context) {
	for ctx.Err() == nil && !w.quietFor(0) {
		sleep(ctx, 100*time.Millisecond)
	}
}
