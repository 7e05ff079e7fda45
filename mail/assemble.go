package mail

import (
	"slices"
	"strings"
	"time"
)

// Assemble groups messages into series, oldest first, and picks out the pull requests.
// It reads only their envelopes.
func Assemble(messages []*Message) (series []*Series, pulls []*Message) {
	a := assembly{byID: map[string]*Message{}, seriesOf: map[*Message]*Series{}, threads: map[thread][]*Series{}}
	var parts []*Message
	for _, m := range messages {
		if _, crossPost := a.byID[m.ID]; crossPost {
			continue
		}
		a.byID[m.ID] = m
		if m.Pull != nil {
			pulls = append(pulls, m)
		}
		if m.Part() {
			parts = append(parts, m)
		}
	}
	// Files that were never sent bear their commits' dates, which say nothing of their order.
	slices.SortStableFunc(parts, func(x, y *Message) int { return x.sent().Compare(y.sent()) })
	for _, m := range parts {
		a.byThread(m)
	}
	a.adoptStrays()
	for _, s := range a.series {
		a.finish(s)
	}
	return a.series, pulls
}

// Part reports whether the message is a patch or a cover letter.
func (e *Envelope) Part() bool {
	number, total := e.Subject.position()
	if number == 0 {
		return !e.Subject.Reply
	}
	return e.IsPatch && number <= total
}

func (e *Envelope) sent() time.Time {
	if e.Unsent {
		return time.Time{}
	}
	return e.Date
}

// InReplyTo returns the ID of the message that this one answers, or "".
func (e *Envelope) InReplyTo() string {
	if len(e.Parents) == 0 {
		return ""
	}
	return e.Parents[len(e.Parents)-1]
}

// A thread is what the parts of one series have in common when they are threaded.
type thread struct {
	root     string
	revision [2]int
	total    int
}

type assembly struct {
	byID     map[string]*Message
	series   []*Series
	seriesOf map[*Message]*Series
	threads  map[thread][]*Series
}

// follows reports whether m is a later part of the series that parent belongs to.
func follows(m, parent *Message) bool {
	if parent == nil || !parent.Part() || parent.Number() >= m.Number() {
		return false
	}
	_, total := m.Subject.position()
	// Authors often put the version on the cover letter alone.
	return parent.Subject.Total == total && (m.Subject.Version == 0 || m.Subject.revision() == parent.Subject.revision())
}

// head climbs from m to the earliest part of its series that it descends from.
func (a *assembly) head(m *Message) *Message {
	for {
		above := m
		for _, id := range slices.Backward(m.Parents) {
			parent := a.byID[id]
			if follows(m, parent) {
				above = parent
			}
			if parent != nil {
				break
			}
		}
		if above == m {
			return m
		}
		m = above
	}
}

func (a *assembly) byThread(m *Message) {
	head := a.head(m)
	_, total := m.Subject.position()
	key := thread{head.ID, head.Subject.revision(), total}
	// Parts whose cover is missing, unnumbered or an earlier version's are siblings under it.
	if head.Number() > 0 && total > 1 && head.InReplyTo() != "" {
		key.root = "under " + head.InReplyTo()
	}
	open := a.threads[key]
	if n := len(open) - 1; n < 0 || open[n].has(m.Number()) {
		open = append(open, &Series{Version: key.revision[0], Total: total, revision: key.revision})
		a.threads[key], a.series = open, append(a.series, open[len(open)-1])
	}
	a.seriesOf[m] = open[len(open)-1]
	a.seriesOf[m].add(m)
}

// adoptStrays joins up the parts that no thread ties together, by sender, version, count and time.
func (a *assembly) adoptStrays() {
	type kin struct {
		sender   string
		revision [2]int
		total    int
	}
	open := map[kin][]*Series{}
	a.series = slices.DeleteFunc(a.series, func(s *Series) bool {
		first := s.First()
		key := kin{strings.ToLower(first.From.Email), s.revision, s.Total}
		if first.Unsent {
			key.sender = ""
		}
		const recent = 16
		for _, earlier := range slices.Backward(open[key][max(0, len(open[key])-recent):]) {
			if a.belongTogether(earlier, s) {
				for _, m := range s.Messages() {
					earlier.add(m)
					a.seriesOf[m] = earlier
				}
				return true
			}
		}
		open[key] = append(open[key], s)
		return false
	})
}

func (a *assembly) belongTogether(earlier, later *Series) bool {
	if slices.ContainsFunc(later.Messages(), func(m *Message) bool { return earlier.has(m.Number()) }) {
		return false
	}
	if later.Total == 1 && later.Patches != nil && later.Patches[0].Subject.Total == 0 {
		return false // a lone [PATCH] has no cover unless it answers one
	}
	// A part that answers a message we do not have belongs with that message, not here.
	x, y := earlier.First(), later.First()
	if x.Number() > y.Number() {
		x, y = y, x
	}
	if y.InReplyTo() != "" && a.byID[y.InReplyTo()] == nil && !slices.ContainsFunc(y.Parents, func(id string) bool { return id == x.InReplyTo() }) {
		return false
	}
	const day, brokenClock = 24 * time.Hour, 5 * 365 * 24 * time.Hour
	gap := x.sent().Sub(y.sent()).Abs()
	return gap < day || gap > brokenClock
}

func (a *assembly) finish(s *Series) {
	if s.Cover == nil {
		a.completeReroll(s)
	}
	first := s.First()
	if parent := a.byID[first.InReplyTo()]; s.Cover == nil && parent != nil && !parent.Part() && !parent.Subject.Reply &&
		(parent.Subject.Patch || parent.Pull != nil) && strings.EqualFold(parent.From.Email, first.From.Email) {
		s.Cover = parent // a cover letter with no 0/N
	}
	s.UnderPull = s.Cover != nil && (s.Cover.Pull != nil || slices.Contains(s.Cover.Subject.Tags, "pull"))
}

// completeReroll fills in a series of which the author sent only one patch again, under the old one.
func (a *assembly) completeReroll(s *Series) {
	if len(s.Patches) != 1 || s.Complete() {
		return
	}
	m := s.Patches[0]
	for _, id := range slices.Backward(m.Parents) {
		old := a.byID[id]
		if old == nil || !old.Part() {
			continue
		}
		before := a.seriesOf[old]
		if old.Number() != m.Number() || before.Total != s.Total || !before.Complete() || !strings.EqualFold(old.From.Email, m.From.Email) {
			return
		}
		s.Cover, s.Patches, s.Reroll = before.Cover, slices.Clone(before.Patches), m
		s.Patches[m.Number()-1] = m
		return
	}
}
