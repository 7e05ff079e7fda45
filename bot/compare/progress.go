package compare

import (
	"fmt"
	"sync"
	"time"
)

// Progress says how far a review or a scan has come.
type Progress struct {
	Stage string
	// Total is 0 where there is nothing to count.
	Done, Total int
	// Left is the time that the stage should still take, or 0 if that is not known yet.
	Left time.Duration
}

func (p Progress) String() string {
	text := p.Stage
	if p.Total > 0 {
		text += fmt.Sprintf(", %d of %d", p.Done, p.Total)
	}
	return text + p.TimeLeft()
}

// TimeLeft is the end of String, with its comma.
func (p Progress) TimeLeft() string {
	minutes := int(p.Left.Round(time.Minute).Minutes())
	switch {
	case p.Left <= 0:
		return ""
	case minutes < 1:
		return ", under a minute left"
	case minutes < 60:
		return fmt.Sprintf(", about %d min left", minutes)
	}
	return fmt.Sprintf(", about %d h %d min left", minutes/60, minutes%60)
}

// A Meter counts the work of one stage, and takes the time left from the pace so far.
type Meter struct {
	show func(Progress)

	mu    sync.Mutex
	now   Progress
	begun time.Time
	// subject goes before each stage.
	subject string
}

// For names what the work from now on is for, such as a target and a patch.
func (m *Meter) For(subject string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subject = subject + ": "
}

// Within begins a stage, and returns the function that goes back to the one before.
func (m *Meter) Within(stage string, total int) (end func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	outer, begun := m.now, m.begun
	m.now = Progress{Stage: m.subject + stage, Total: total}
	m.begun = time.Now()
	if total > 0 {
		m.show(m.now)
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.now, m.begun = outer, begun
	}
}

// Count adds to what is done.
func (m *Meter) Count(done int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.Done = min(m.now.Done+done, m.now.Total)
	const enoughToTell = 4
	if m.now.Done >= enoughToTell {
		m.now.Left = time.Since(m.begun) / time.Duration(m.now.Done) * time.Duration(m.now.Total-m.now.Done)
	}
	m.show(m.now)
}

// drop takes work that has turned out needless off the total.
func (m *Meter) drop(needless int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.Total -= needless
}

// aside shows what the builder does: between the stages, such as make prepare, or within one step of a stage.
func (m *Meter) aside(what string, done, total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.now.Stage == "" {
		m.show(Progress{Stage: m.subject + what, Done: done, Total: total})
		return
	}
	m.show(m.now)
}
