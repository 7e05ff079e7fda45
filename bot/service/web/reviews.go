package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"kvet/bot/compare/evidence"
	"kvet/bot/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/rules"
)

type reviewPage struct {
	service.Summary
	MessageID string         `json:"message_id,omitempty"`
	Report    *report.Report `json:"report"`
	Files     []*changedFile `json:"files,omitempty"`
	Mails     []shownMail    `json:"mails"`
	// Invalid holds the IDs of the findings that have been marked so.
	Invalid []string `json:"invalid"`
	// BaseSure, Unproven and Unmailed are as in store.Subject.
	BaseSure bool             `json:"base_sure"`
	Unproven []string         `json:"unproven,omitempty"`
	Unmailed []store.Unmailed `json:"unmailed,omitempty"`
	Muted    bool             `json:"muted,omitempty"`
	// Successor is the review of the version that has taken its place.
	Successor int64 `json:"successor,omitempty"`

	HasConfig      bool                 `json:"-"`
	HasLog         bool                 `json:"-"`
	Fixes          []fix                `json:"-"`
	OtherUnchecked []evidence.Unchecked `json:"-"`
	Invitations    []invitation         `json:"-"`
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
	p := reviewPage{Summary: s.summary(tx, r), MessageID: firstMessage(r), Successor: tx.Message(r.Subject.Successor).Review}
	if !s.shows(r) {
		return p
	}
	p.HasConfig = tx.HasText(r.Subject.Config)
	p.HasLog = tx.HasText(r.Subject.Log)
	p.BaseSure = r.Subject.BaseSure
	p.Unproven = r.Subject.Unproven
	p.Unmailed = r.Subject.Unmailed
	p.Muted = tx.Muted(r)
	p.Mails = s.shownMails(tx, r)
	p.Report = tx.Report(r.ID)
	if p.Report != nil {
		p.Invalid = invalid(tx, r, p.Report)
		p.Fixes = s.linkedFixes(r, p.Report)
		p.Files, p.OtherUnchecked = changedFiles(p.Report, r.Paths())
	}
	for _, subsystem := range s.service.Policy(tx).Subsystems {
		if i := s.invite(subsystem); i.Shadow && len(p.Mails) > 0 && slices.Contains(r.Subsystems, subsystem.Name) {
			p.Invitations = append(p.Invitations, i)
		}
	}
	return p
}

func invalid(tx *store.Tx, r *store.Review, result *report.Report) []string {
	var ids []string
	for _, f := range result.Findings {
		if tx.MarkedInvalid(r, f.ID) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

// IsInvalid is for the page.
func (p reviewPage) IsInvalid(fault report.Fault) bool { return hasAnyID(fault, p.Invalid) }

func hasAnyID(fault report.Fault, ids []string) bool {
	return slices.ContainsFunc(fault.Findings(), func(f rules.Finding) bool { return slices.Contains(ids, f.ID) })
}

// WhyUnmailed is for the page. It returns "" if any of the fault's findings was for a mail.
func (p reviewPage) WhyUnmailed(fault report.Fault) string {
	why := ""
	for _, f := range slices.Backward(fault.Findings()) {
		n := slices.IndexFunc(p.Unmailed, func(u store.Unmailed) bool { return u.ID == f.ID })
		switch {
		case slices.Contains(p.Unproven, f.ID):
			why = "kvet chose this base itself, and the finding may not show on the author's"
		case n >= 0:
			why = p.Unmailed[n].Why
		default:
			return ""
		}
	}
	return why
}

// A section is the findings of one patch, or of a whole scan.
type section struct {
	Title    string
	Findings []rules.Finding
	Fixes    []fix
}

// Sections is for the page.
func (p reviewPage) Sections() []section {
	if p.Report == nil {
		return nil
	}
	if p.Report.Scan != nil {
		return []section{{Title: "New findings", Findings: p.Report.Findings}}
	}
	var all []section
	for _, patch := range p.Report.Patches {
		all = append(all, section{
			Title:    fmt.Sprintf("Patch %d: %s", patch.Number, patch.Subject),
			Findings: report.OfPatch(p.Report, patch.Number),
			Fixes:    slices.DeleteFunc(slices.Clone(p.Fixes), func(f fix) bool { return f.Patch != patch.Number }),
		})
	}
	return all
}

// A textLoader returns one text of a review, or "" if there is none.
type textLoader func(*store.Tx, *store.Review, *http.Request) string

func rawConfig(tx *store.Tx, r *store.Review, _ *http.Request) string {
	return tx.Text(r.Subject.Config)
}

func rawLog(tx *store.Tx, r *store.Review, _ *http.Request) string { return tx.Text(r.Subject.Log) }

// text serves a text as it is, if the review's result is shown.
func (s *site) text(load textLoader) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var text string
		err := s.service.Store().Do(req.Context(), func(tx *store.Tx) {
			if r := find(tx, req); s.shows(r) {
				text = load(tx, r, req)
			}
			if text == "" {
				tx.Fail(errNotFound)
			}
		})
		s.respond(w, req, "text/plain; charset=utf-8", []byte(text), err)
	}
}

// numbered returns the item that the request's path names, counting from 1.
func numbered[T any](all []T, req *http.Request) (item T, found bool) {
	number, err := strconv.Atoi(req.PathValue("number"))
	if err != nil || number < 1 || number > len(all) {
		return item, false
	}
	return all[number-1], true
}
