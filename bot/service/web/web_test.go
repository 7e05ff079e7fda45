package web

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/mail"
	"kvet/rules"
)

// A visitor reads the pages of a store that the test fills.
type visitor struct {
	t       *testing.T
	service *service.Service
	pages   http.Handler
}

func visit(t *testing.T, tables ...string) *visitor {
	t.Parallel()
	tables = append(tables, "[[subsystem]]\nname = 'arm'\nentry = 'ARM64 PORT'")
	c, err := config.Load(lab.Config(t, t.TempDir(), lab.Toy(t).Dir, "", tables...))
	lab.Must(t, err)
	s, err := service.Open(t.Context(), c, slog.New(slog.DiscardHandler))
	lab.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return &visitor{t, s, Handler(s)}
}

func (v *visitor) fill(work func(*store.Tx)) {
	lab.Must(v.t, v.service.Store().Do(v.t.Context(), work))
	lab.Must(v.t, v.service.UpdateListings(v.t.Context()))
}

func (v *visitor) get(path string) (status int, body string) {
	w := httptest.NewRecorder()
	v.pages.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w.Code, w.Body.String()
}

func (v *visitor) read(path string) string {
	v.t.Helper()
	status, body := v.get(path)
	lab.Equal(v.t, "the status of "+path, status, http.StatusOK)
	return body
}

// addFaulty stores a review whose finding, reason, log and reply all say the text.
func (v *visitor) addFaulty(title, text string, withheld bool) {
	v.fill(func(tx *store.Tx) {
		r := &store.Review{Kind: store.Series, State: store.Faulty, Title: title, Reason: text, Seconds: 3}
		r.Subsystems = []string{"arm"}
		r.Rules = []string{"sls"}
		r.Subject = store.Subject{Withheld: withheld, Log: tx.Texts().Add(text, time.Now())}
		tx.Reviews().Save(r)
		finding := rules.Finding{ID: "0123", Rule: "sls", Severity: rules.Error, Patch: 1, Message: text}
		tx.Reviews().SaveReport(r.ID, &report.Report{Patches: []report.Patch{{Number: 1, Subject: title}}, Findings: []rules.Finding{finding}})
		reply := mail.Draft{From: mail.Address{Email: "bot@example.org"}, Body: text}
		tx.Outbox().Add(&store.Mail{MessageID: "reply@example.org", Review: r.ID, State: store.Sent, Public: !withheld, Subject: title, Raw: reply.Bytes()})
	})
}

func TestTextFromMailStaysText(t *testing.T) {
	const hostile = "<script>\x1b[2J"
	v := visit(t)
	v.addFaulty(hostile, hostile, false)
	for _, path := range []string{"/", "/reviews/1", "/subsystems", "/?id=" + url.QueryEscape(`"><script>`)} {
		page := v.read(path)
		lab.Contains(t, page, "&lt;script&gt;")
		if strings.Contains(page, "<script") || strings.Contains(page, "\x1b") {
			t.Errorf("%s passes it on:\n%s", path, page)
		}
	}
}

func TestJSONHasNoControlCharacters(t *testing.T) {
	v := visit(t)
	v.addFaulty("a", "\x1b\r\x7f\u009b\u202e|\\r\\u001b\t\n", false)
	var page reviewPage
	lab.Must(t, json.Unmarshal([]byte(v.read("/api/reviews/1")), &page))
	lab.Equal(t, "message", page.Report.Findings[0].Message, strings.Repeat("\uFFFD", 5)+"|\\r\\u001b\t\n")
}

func TestWithheldResultsShowOnlyIfAsked(t *testing.T) {
	paths := []string{
		"/", "/api/reviews", "/reviews/1", "/api/reviews/1", "/reviews/1/log", "/reviews/1/mail/1", "/subsystems", "/api/subsystems",
		"/?id=reply@example.org", "/?state=faulty", "/?rule=sls",
	}
	for _, show := range []bool{false, true} {
		t.Run(fmt.Sprint(show), func(t *testing.T) {
			v := visit(t, fmt.Sprint("[web]\nshow_private = ", show))
			v.addFaulty("a title", "the secret", true)
			for _, path := range paths {
				_, page := v.get(path)
				lab.Equal(t, path+" shows the result", strings.Contains(page, "the secret"), show)
			}
			lab.Equal(t, "the metrics count it", strings.Contains(v.read("/metrics"), `kvet_reviews{state="faulty"} 1`), show)
			lab.Equal(t, "a filter gives it away", strings.Contains(v.read("/?state=faulty"), "a title"), show)
		})
	}
}

func TestListComesInPages(t *testing.T) {
	v := visit(t)
	v.fill(func(tx *store.Tx) {
		for range pageSize + 2 {
			tx.Reviews().Save(&store.Review{State: store.Clean})
			tx.Reviews().Save(&store.Review{State: store.Skipped})
		}
	})
	var sizes []int
	for query := "?state=Clean"; query != ""; {
		var page listPage
		lab.Must(t, json.Unmarshal([]byte(v.read("/api/reviews"+query)), &page))
		sizes = append(sizes, len(page.Reviews))
		query = page.Older
	}
	lab.Equal(t, "sizes", sizes, []int{pageSize, 2})
}

func TestCounts(t *testing.T) {
	v := visit(t)
	v.addFaulty("a", "a fault", false)
	v.fill(func(tx *store.Tx) {
		tx.Decisions().MarkInvalid(tx.Reviews().Peek(1), "0123", "", time.Now())
		tx.Reviews().Save(&store.Review{State: store.Ready})
		day := &store.Review{Kind: store.Scan, State: store.Clean, Title: "next-20260102"}
		tx.Reviews().Save(day)
		tx.Reviews().SaveReport(day.ID, &report.Report{Fixed: []rules.Finding{{Rule: "sls", Severity: rules.Error}}})
	})
	lab.Contains(t, v.read("/api/subsystems"), `"reviews": 1`, `"faults": 1`, `"invalid": 1`, `"mails_sent": 1`, `"mails_recorded": 0`)
	lab.Contains(t, v.read("/next"), "next-20260102</a> 0 new, 1 fixed")
	lab.Contains(t, v.read("/metrics"), "kvet_queue_depth 1", "kvet_mail_sent_total 1",
		`kvet_review_seconds_bucket{le="1"} 0`, `kvet_review_seconds_bucket{le="5"} 1`)
}

func TestStatuses(t *testing.T) {
	v := visit(t)
	v.addFaulty("a", "a fault", false)
	for _, path := range []string{"/reviews/2", "/reviews/x", "/api/reviews/-1", "/reviews/1/config", "/reviews/1/other", "/reviews/1/fix/1", "/reviews/1/mail/0", "/reviews/1/mail/2"} {
		status, _ := v.get(path)
		lab.Equal(t, path, status, http.StatusNotFound)
	}
	lab.Equal(t, "health", v.read("/healthz"), "ok\n")
	lab.Must(t, v.service.Close())
	status, _ := v.get("/healthz")
	lab.Equal(t, "health without a store", status, http.StatusServiceUnavailable)
}

func TestNoListIsNull(t *testing.T) {
	v := visit(t)
	paths := []string{"/api/reviews", "/api/next", "/api/subsystems"}
	for _, path := range paths {
		lab.Equal(t, "null in an empty "+path, strings.Contains(v.read(path), "null"), false)
	}
	v.add(store.Review{State: store.Skipped})
	v.add(store.Review{State: store.Clean, Kind: store.Scan})
	v.add(store.Review{State: store.Clean, Subject: store.Subject{Withheld: true}})
	for _, path := range append(paths, "/api/reviews/1", "/api/reviews/2", "/api/reviews/3") {
		page := strings.Replace(v.read(path), `"report": null`, "", 1)
		lab.Equal(t, "null in "+path, strings.Contains(page, "null"), false)
	}
	lab.Contains(t, v.read("/api/reviews/1"), `"rules": []`)
}

func TestPagesWorkBelowAPathAndWithATrailingSlash(t *testing.T) {
	v := visit(t, "[web]\nurl = 'https://example.org/ci/kvet/'")
	v.addFaulty("a", "a fault", false)
	v.add(store.Review{State: store.Clean, Kind: store.Scan})
	absolute := regexp.MustCompile(`(?:href|action)="(/[^"]*)"`)
	for _, path := range []string{"/", "/ci/kvet", "/ci/kvet/", "/ci/kvet/next/", "/next/", "/ci/kvet/reviews/1/", "/subsystems/"} {
		for _, link := range matches(absolute, v.read(path)) {
			lab.Equal(t, link+" is below the root", strings.HasPrefix(link, "/ci/kvet/"), true)
			v.read(link)
		}
	}
	lab.Contains(t, v.read("/ci/kvet/api/reviews/1/"), `"a fault"`)
}
