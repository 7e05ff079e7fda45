//go:build measure

package measure

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/bot/service/web"
	"kvet/config"
	"kvet/mail"
	"kvet/rules"
)

const subsystemCount = 20

// A grownBot has a store of that many reviews.
type grownBot struct {
	config *config.Config
	pages  http.Handler
}

func growBot(t *testing.T, top string, reviews int) grownBot {
	var tables []string
	for n := range subsystemCount {
		mode := []string{"public", "shadow", "public", "private"}[n%4]
		tables = append(tables, fmt.Sprintf("[[subsystem]]\nname = 's%d'\npaths = ['s%[1]d/']\nmode = %q", n, mode))
	}
	c, err := config.Load(lab.Config(t, t.TempDir(), lab.Toy(t).Dir, top, tables...))
	lab.Must(t, err)
	s, err := service.Open(t.Context(), c, slog.New(slog.DiscardHandler))
	lab.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	random := rand.New(rand.NewPCG(1, 0))
	for done := 0; done < reviews; done += 1000 {
		lab.Must(t, s.Store().Do(t.Context(), func(tx *store.Tx) {
			for n := range 1000 {
				addReview(tx, done+n, random)
			}
		}))
	}
	start := time.Now()
	lab.Must(t, s.UpdateListings(t.Context()))
	fmt.Printf("%d reviews were listed in %.0f s\n", reviews, time.Since(start).Seconds())
	return grownBot{c, web.Handler(s)}
}

// addReview makes one review in a hundred a day, and one in five of the others faulty.
func addReview(tx *store.Tx, n int, random *rand.Rand) {
	name, id := fmt.Sprint("s", random.IntN(subsystemCount)), fmt.Sprint(n, "@example.org")
	r := &store.Review{Kind: store.Series, State: store.Clean, Title: id, Sender: "author@example.org", Subsystems: []string{name}, Seconds: 9}
	r.Subject = store.Subject{Patches: []string{id}, Authors: []string{r.Sender}, Outline: &mail.Outline{Paths: []string{name + "/a.c"}}}
	result := &report.Report{Patches: []report.Patch{{Number: 1}}, Next: strings.Repeat("A report has a few kB. ", 100)}
	if n%100 == 0 {
		r.Kind, r.Sender, r.Subject, result.Scan = store.Scan, "linux-next", store.Subject{}, &report.Scan{}
	}
	if n%5 == 0 {
		r.State, r.Rules, r.Subject.Worst = store.Faulty, []string{"sls"}, rules.Error
		result.Findings = []rules.Finding{{ID: "a", Rule: "sls", Severity: rules.Error, Patch: 1, File: name + "/a.c"}}
	}
	tx.Reviews().Save(r)
	tx.Reviews().SaveReport(r.ID, result)
	tx.Messages().Add(&store.Message{Envelope: mail.Envelope{ID: id}}, nil)
	tx.Messages().Assign(id, r.ID)
	if r.State == store.Faulty {
		tx.Outbox().Add(&store.Mail{MessageID: "reply." + id, Review: r.ID, State: store.Sent, Public: true, Findings: []string{"a"}})
	}
}

func (b grownBot) get(t *testing.T, path string) time.Duration {
	w, start := httptest.NewRecorder(), time.Now()
	b.pages.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	if w.Code != http.StatusOK {
		t.Errorf("%s: status %d", path, w.Code)
	}
	return time.Since(start)
}

// TestPageCosts compares each page at 100,000 reviews with the same at 10,000. docs/pages.md has the method.
func TestPageCosts(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			top := func() string {
				if database == "sqlite" {
					return ""
				}
				return fmt.Sprintf("database = %q", lab.Postgres(t))
			}
			small, large := growBot(t, top(), 10_000), growBot(t, top(), 100_000)
			for _, path := range []string{
				"/", "/?before=5000", "/?state=failed", "/?state=withheld", "/?rule=endbr", "/?subsystem=s1&state=faulty&rule=sls",
				"/?subsystem=s3&rule=sls", "/?id=5001@example.org", "/reviews/5006", "/reviews/101", "/next", "/subsystems", "/metrics", "/healthz",
			} {
				var few, many []time.Duration
				for range 15 {
					few = append(few, small.get(t, path))
					many = append(many, large.get(t, path))
				}
				ratio := float64(slices.Min(many)) / float64(slices.Min(few))
				fmt.Printf("| %s | `%s` | %v | %v | %.2f |\n", database, path, slices.Min(few), slices.Min(many), ratio)
				if ratio > 2 {
					t.Errorf("%s costs %.1f times as much", path, ratio)
				}
			}
			var readers sync.WaitGroup
			for range 30 {
				readers.Go(func() { large.get(t, "/subsystems") })
			}
			start := time.Now()
			lab.Must(t, service.Stop(t.Context(), large.config))
			fmt.Printf("The emergency stop took %v beside 30 requests\n", time.Since(start))
			readers.Wait()
		})
	}
}
