package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"kvet/bot/review"
	"kvet/bot/review/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

const withheld store.State = "withheld"

func (s *site) hides(r *store.Review) bool { return r.Subject.Withheld && !s.config.Web.ShowPrivate }

// summary gives away nothing of a private or held review, not even whether it found anything.
func (s *site) summary(r *store.Review) service.Summary {
	summary := service.Summarise(r)
	if s.hides(r) {
		summary.State = withheld
		summary.Rules = nil
		summary.Seconds = 0
		summary.Reason = "a subsystem, list or author has asked for results to be private or held"
	}
	return summary
}

type reviewPage struct {
	service.Summary
	MessageID string         `json:"message_id,omitempty"`
	Report    *review.Report `json:"report"`
	Mails     []shownMail    `json:"mails"`
	// Invalid holds the IDs of the findings that have been marked so.
	Invalid []string `json:"invalid"`
	// BaseSure and Unproven are as in store.Subject.
	BaseSure  bool     `json:"base_sure"`
	Unproven  []string `json:"unproven,omitempty"`
	HasConfig bool     `json:"-"`
	HasLog    bool     `json:"-"`
}

type shownMail struct {
	State   store.MailState `json:"state"`
	Reason  string          `json:"reason,omitempty"`
	Subject string          `json:"subject"`
	Body    string          `json:"body"`
}

func find(tx *store.Tx, req *http.Request) *store.Review {
	id, _ := strconv.ParseInt(req.PathValue("id"), 10, 64) // 0 is no review either
	r := tx.Peek(id)
	if r.ID == 0 {
		tx.Fail(errNotFound)
	}
	return r
}

func (s *site) review(tx *store.Tx, req *http.Request) reviewPage {
	r := find(tx, req)
	p := reviewPage{Summary: s.summary(r), MessageID: r.Subject.Cover}
	if p.MessageID == "" && len(r.Subject.Patches) > 0 {
		p.MessageID = r.Subject.Patches[0]
	}
	if !s.shows(r) {
		return p
	}
	p.Report = tx.Report(r.ID)
	p.HasConfig = tx.HasText(r.Subject.Config)
	p.HasLog = tx.HasText(r.Subject.Log)
	p.BaseSure = r.Subject.BaseSure
	p.Unproven = r.Subject.Unproven
	p.Invalid = invalid(tx, r, p.Report)
	for _, m := range tx.MailsOf(r.ID) {
		if m.State == store.Held && !s.config.Web.ShowPrivate {
			continue
		}
		shown := shownMail{State: m.State, Reason: m.Reason, Subject: m.Subject}
		if parsed, err := mail.Parse(m.Raw); err == nil { // unless it has been pruned
			shown.Body = parsed.Description
		}
		p.Mails = append(p.Mails, shown)
	}
	return p
}

// shows waits for the decision on a reply, which may still make the report private.
func (s *site) shows(r *store.Review) bool {
	return !s.hides(r) && (r.State == store.Clean || r.State == store.Faulty)
}

func invalid(tx *store.Tx, r *store.Review, result *review.Report) []string {
	var ids []string
	if result == nil {
		return nil
	}
	for _, f := range result.Findings {
		if tx.MarkedInvalid(r, f.ID) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

// IsUnproven is for the page.
func (p reviewPage) IsUnproven(id string) bool { return slices.Contains(p.Unproven, id) }

// IsInvalid is for the page.
func (p reviewPage) IsInvalid(id string) bool { return slices.Contains(p.Invalid, id) }

func (s *site) text(w http.ResponseWriter, req *http.Request) {
	var text string
	err := s.service.Store().Do(req.Context(), func(tx *store.Tx) {
		r := find(tx, req)
		name := req.PathValue("text")
		switch {
		case s.shows(r) && name == "config":
			text = tx.Text(r.Subject.Config)
		case s.shows(r) && name == "log":
			text = tx.Text(r.Subject.Log)
		}
		if text == "" {
			tx.Fail(errNotFound)
		}
	})
	s.respond(w, "text/plain; charset=utf-8", []byte(text), err)
}

// A section is the findings of one patch, or of a whole scan.
type section struct {
	Title    string
	Findings []rules.Finding
	Fixes    []string
}

// Sections is for the page.
func (p reviewPage) Sections() []section {
	if p.Report == nil {
		return nil
	}
	if p.Report.Scan != nil {
		return []section{{Title: "New", Findings: p.Report.Findings}}
	}
	var all []section
	for _, patch := range p.Report.Patches {
		findings := report.OfPatch(p.Report, patch.Number)
		all = append(all, section{fmt.Sprintf("Patch %d: %s", patch.Number, patch.Subject), findings, report.Fixes(findings)})
	}
	return all
}
