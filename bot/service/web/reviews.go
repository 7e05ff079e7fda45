package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"kvet/bot/compare/evidence"
	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/bot/service/view"
	"kvet/rules"
)

type reviewPage struct {
	view.Summary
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

	// Backlog is what idle time has found as of a day.
	Backlog        []section            `json:"-"`
	HasConfig      bool                 `json:"-"`
	HasLog         bool                 `json:"-"`
	Fixes          []fix                `json:"-"`
	OtherUnchecked []evidence.Unchecked `json:"-"`
	Invitations    []invitation         `json:"-"`
}

func find(v view.View, req *http.Request) *view.Review {
	id, _ := strconv.ParseInt(req.PathValue("id"), 10, 64) // 0 is no review either
	r := v.Review(id)
	if r.ID == 0 {
		v.Tx.Fail(errNotFound)
	}
	return r
}

func (s *site) review(v view.View, req *http.Request) reviewPage {
	r := find(v, req)
	p := reviewPage{
		Summary:   r.Summary,
		MessageID: r.MessageID,
		Successor: v.Tx.Messages().Get(r.Successor).Review,
		Mails:     shownMails(v, r),
		Invalid:   r.Invalid,
		BaseSure:  r.BaseSure,
		Unproven:  r.Unproven,
		Unmailed:  r.Unmailed,
		Muted:     r.Muted,
		HasConfig: v.Tx.Texts().Has(r.Config),
		HasLog:    v.Tx.Texts().Has(r.Log),
	}
	if r.Report == nil {
		return p
	}
	p.Report = r.Report
	if isAPI(req) {
		p.Report = r.Report.Folded()
	}
	p.Fixes = s.linkedFixes(r, req)
	p.Files, p.OtherUnchecked = changedFiles(r.Report, v.Tx.Reviews().Peek(r.ID).Paths())
	if r.Report.Screened {
		p.Files = nil
	}
	for _, late := range v.BacklogOf(r) {
		if late.Report != nil && len(late.Report.Findings) > 0 {
			p.Backlog = append(p.Backlog, section{Title: "Found later, in the backlog", Review: late.ID, Findings: late.Report.Findings})
		}
	}
	for _, subsystem := range v.Policy.Subsystems {
		if i := s.invite(subsystem); i.Shadow && len(p.Mails) > 0 && slices.Contains(r.Subsystems, subsystem.Name) {
			p.Invitations = append(p.Invitations, i)
		}
	}
	return p
}

// IsInvalid is for the page.
func (p reviewPage) IsInvalid(fault report.Fault) bool { return fault.HasAny(p.Invalid) }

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
	Title string
	// Review is set if the findings are another's.
	Review   int64
	Findings []rules.Finding
	Fixes    []fix
}

// Sections is for the page.
func (p reviewPage) Sections() []section {
	if p.Report == nil {
		return nil
	}
	if p.Report.Scan != nil {
		return append([]section{{Title: "New findings", Findings: p.Report.Findings}}, p.Backlog...)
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
type textLoader func(view.View, *view.Review, *http.Request) string

func rawConfig(v view.View, r *view.Review, _ *http.Request) string {
	return v.Tx.Texts().Get(r.Config)
}

func rawLog(v view.View, r *view.Review, _ *http.Request) string { return v.Log(r) }

// text serves a text as it is, if the review's result is shown.
func (s *site) text(load textLoader) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var text string
		err := s.read(req, func(v view.View) {
			if r := find(v, req); r.Report != nil {
				text = load(v, r, req)
			}
			if text == "" {
				v.Tx.Fail(errNotFound)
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
