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
	var parts, extras []*Message
	for _, m := range messages {
		if _, crossPost := a.byID[m.ID]; crossPost {
			continue
		}
		a.byID[m.ID] = m
		if m.Pull != nil {
			pulls = append(pulls, m)
		}
		if m.isExtra() {
			extras = append(extras, m)
		} else if m.Part() {
			parts = append(parts, m)
		}
	}
	// Files that were never sent bear their commits' dates, which say nothing of their order.
	slices.SortStableFunc(parts, func(x, y *Message) int { return x.sent().Compare(y.sent()) })
	for _, m := range parts {
		a.byThread(m)
	}
	a.joinUnthreaded()
	for _, s := range a.series {
		a.finish(s)
	}
	a.addExtras(extras)
	return a.series, pulls
}

// Part reports whether the message is a patch or a cover letter.
func (e *Envelope) Part() bool {
	if number, _ := e.Subject.position(); number == 0 {
		return !e.Subject.Reply
	}
	return e.IsPatch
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
		parent := a.nearestParent(m)
		if !follows(m, parent) {
			return m
		}
		m = parent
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
	var s *Series
	if known := a.threads[key]; len(known) > 0 {
		s = known[len(known)-1]
	}
	// A number that is already taken starts a resend.
	if s == nil || s.has(m.Number()) {
		s = &Series{Version: key.revision[0], Total: total, revision: key.revision}
		a.threads[key] = append(a.threads[key], s)
		a.series = append(a.series, s)
	}
	s.add(m)
	a.seriesOf[m] = s
}

// joinUnthreaded joins up the parts that no thread ties together, by sender, version, count and time.
func (a *assembly) joinUnthreaded() {
	type likeness struct {
		sender   string
		revision [2]int
		total    int
	}
	alike := map[likeness][]*Series{}
	var kept []*Series
	for _, s := range a.series {
		first := s.First()
		key := likeness{strings.ToLower(first.From.Email), s.revision, s.Total}
		if first.Unsent {
			key.sender = ""
		}
		if a.joinEarlier(s, alike[key]) {
			continue
		}
		alike[key] = append(alike[key], s)
		kept = append(kept, s)
	}
	a.series = kept
}

// joinEarlier moves the parts of s into the newest candidate that they belong to, if there is one.
func (a *assembly) joinEarlier(s *Series, candidates []*Series) bool {
	const maxCandidates = 16
	for _, earlier := range slices.Backward(lastN(candidates, maxCandidates)) {
		if !a.belongTogether(earlier, s) {
			continue
		}
		for _, m := range s.Messages() {
			earlier.add(m)
			a.seriesOf[m] = earlier
		}
		return true
	}
	return false
}

// lastN returns the last n items, or all if there are fewer.
func lastN[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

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
	answersUnknownMail := y.InReplyTo() != "" && a.byID[y.InReplyTo()] == nil
	if answersUnknownMail && !slices.Contains(y.Parents, x.InReplyTo()) {
		return false
	}
	const day = 24 * time.Hour
	const brokenClock = 5 * 365 * day
	gap := x.sent().Sub(y.sent()).Abs()
	return gap < day || gap > brokenClock
}

func (a *assembly) finish(s *Series) {
	if s.Cover == nil {
		a.completeReroll(s)
	}
	if s.Cover == nil {
		s.Cover = a.unnumberedCover(s.First())
		if s.Cover != nil {
			a.seriesOf[s.Cover] = s
		}
	}
	if s.Cover != nil {
		s.UnderPull = s.Cover.Pull != nil || slices.Contains(s.Cover.Subject.Tags, "pull")
	}
}

// unnumberedCover returns the mail that a first patch answers, if that is a cover letter with no 0/N.
func (a *assembly) unnumberedCover(first *Message) *Message {
	parent := a.byID[first.InReplyTo()]
	if parent == nil || parent.Part() || parent.Subject.Reply || !sameSender(parent, first) {
		return nil
	}
	if !parent.Subject.Patch && parent.Pull == nil {
		return nil
	}
	return parent
}

func sameSender(a, b *Message) bool { return strings.EqualFold(a.From.Email, b.From.Email) }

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
		if old.isExtra() || old.Number() != m.Number() || before.Total != s.Total || !before.Complete() || !sameSender(old, m) {
			return
		}
		s.Followup = m
		s.Cover = before.Cover
		s.Patches = slices.Clone(before.Patches)
		s.Patches[m.Number()-1] = m
		return
	}
}
