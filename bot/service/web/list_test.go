package web

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

var (
	rowPattern    = regexp.MustCompile(`(?s)<li>\s*<span class="badge \w+">(\w+)</span>.*?<a href="/reviews/\d+">([^<]*)</a>`)
	chosenPattern = regexp.MustCompile(`selected>([^<]*)<`)
	olderPattern  = regexp.MustCompile(`<a href="([^"]*)">Older`)
)

// matches returns the groups of each match in a page.
func matches(pattern *regexp.Regexp, page string) []string {
	var all []string
	for _, m := range pattern.FindAllStringSubmatch(page, -1) {
		all = append(all, html.UnescapeString(strings.Join(m[1:], " ")))
	}
	return all
}

// add stores a review as the first release did, with a finding of sls for each severity.
func (v *visitor) add(r store.Review, severities ...rules.Severity) {
	v.fill(func(tx *store.Tx) {
		result := &report.Report{}
		for n, severity := range severities {
			result.Findings = append(result.Findings, rules.Finding{ID: fmt.Sprint(n), Rule: "sls", Severity: severity})
			r.Rules = []string{"sls"}
		}
		tx.Reviews().Save(&r)
		tx.Reviews().SaveReport(r.ID, result)
	})
}

func TestFiltersAgreeWithTheirList(t *testing.T) {
	v := visit(t)
	arm, private := []string{"arm"}, store.Subject{Withheld: true}
	v.add(store.Review{Title: "a", State: store.Faulty, Subsystems: arm}, rules.Error, rules.Warning)
	v.add(store.Review{Title: "b", State: store.Faulty, Subsystems: arm}, rules.Warning)
	v.add(store.Review{Title: "c", State: store.Faulty, Subsystems: arm, Subject: private}, rules.Error)
	v.add(store.Review{Title: "d", State: store.Faulty, Subsystems: arm, Subject: private, Kind: store.Scan}, rules.Error)
	v.add(store.Review{Title: "e", State: store.Reviewed, Subsystems: []string{"gone"}}, rules.Error)
	for query, want := range map[string]string{
		"state=faulty":                 "[faulty] [faulty a]",
		"state=WARNINGS":               "[warnings] [warnings b]",
		"state=faulty+or+warnings":     "[faulty or warnings] [warnings b faulty a]",
		"state=withheld":               "[withheld] [withheld d withheld c]",
		"state=odd":                    "[odd] []",
		"subsystem=ARM":                "[arm] [withheld c warnings b faulty a]",
		"subsystem=gone":               "[gone] [reviewed e]",
		"rule=Sls":                     "[sls] [warnings b faulty a]",
		"id=x@example.org&state=clean": "[] []",
	} {
		page := v.read("/?" + query)
		lab.Equal(t, query, fmt.Sprint(matches(chosenPattern, page), matches(rowPattern, page)), want)
	}
	var page listPage
	lab.Must(t, json.Unmarshal([]byte(v.read("/api/reviews?state=faulty")), &page))
	lab.Equal(t, "in JSON, the state of both", fmt.Sprintf("%d %s %s", len(page.Reviews), page.Reviews[0].State, page.Reviews[0].Result), "2 faulty warnings")
}

func TestEveryListHasAWayOn(t *testing.T) {
	v := visit(t)
	for n := range 2 * pageSize {
		v.add(store.Review{Title: fmt.Sprint(n), Kind: store.Scan, State: store.Faulty, Subsystems: []string{"arm"}}, rules.Error)
	}
	for start, want := range map[string][]int{"/": {50, 50}, "/next": {45, 45, 10}, "/subsystems": {10, 50, 40}} {
		var sizes []int
		for at := (&url.URL{Path: start}); ; {
			page := v.read(at.String())
			sizes = append(sizes, len(matches(rowPattern, page)))
			older := matches(olderPattern, page)
			if older == nil {
				lab.Contains(t, page, ">Newest<")
				break
			}
			var err error
			at, err = at.Parse(older[0])
			lab.Must(t, err)
		}
		lab.Equal(t, start, sizes, want)
	}
}

// pastings are the forms in which people have a Message-ID at hand. LINKED stands for one in a URL.
var pastings = []string{
	"ID", "<ID>", " <ID>\r\n", "Message-ID: <ID>", "message-id:<ID>", "Message-Id: ID", "In-Reply-To: <ID> (a comment)", "id:ID",
	"Link: https://lore.kernel.org/r/LINKED", "Link: https://patch.msgid.link/LINKED # v1", "Link:https://lore.kernel.org/all/LINKED/ [1]",
	"| Closes: <https://lore.kernel.org/bpf/LINKED/T/#u>", "lore.kernel.org/all/LINKED/", "patch.msgid.link/LINKED",
	"localhost:8080/all/LINKED/raw", "See (https://lore.kernel.org/r/LINKED).", "https://patchwork.kernel.org/project/netdevbpf/patch/LINKED/",
}

func paste(form, id string) string {
	return strings.NewReplacer("-ID", "-ID", "LINKED", url.PathEscape(id), "ID", id).Replace(form)
}

func TestSearchTakesWhatPeoplePaste(t *testing.T) {
	const id = "2026-a+b/c@example.org"
	v := visit(t)
	v.add(store.Review{Title: "wanted", State: store.Clean})
	v.fill(func(tx *store.Tx) {
		tx.Messages().Add(&store.Message{Envelope: mail.Envelope{ID: id}}, nil)
		tx.Messages().Assign(id, 1)
	})
	for _, form := range pastings {
		lab.Equal(t, form, matches(rowPattern, v.read("/?id="+url.QueryEscape(paste(form, id)))), []string{"clean wanted"})
	}
	lab.Contains(t, v.read("/?id=other@example.org"), "knows no series with that mail")
}

func TestAnyIDIsFoundInAnyPasting(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		id := rapid.StringMatching(`\w[\w.+=/%#$-]{0,20}@[a-z]{1,8}\.org`).Draw(r, "id")
		text := paste(rapid.SampledFrom(pastings).Draw(r, "form"), id)
		if !slices.Contains(messageIDsIn(text), id) {
			r.Fatalf("%q gives %q", text, messageIDsIn(text))
		}
	})
}

func FuzzMessageIDsIn(f *testing.F) {
	f.Add("Link: <lore.kernel.org/r/a%40b/T/#u> [1]")
	f.Fuzz(func(t *testing.T, text string) {
		ids := messageIDsIn(text)
		if len(ids) > 50 || slices.ContainsFunc(ids, func(id string) bool { return !strings.Contains(id, "@") }) {
			t.Errorf("%q gives %q", text, ids)
		}
	})
}

func TestAWrongAddressShowsTheWayOn(t *testing.T) {
	v := visit(t)
	for _, path := range []string{"/review/1", "/reviews/7", "/reviews/7/log", "/%3Cscript%3E"} {
		status, page := v.get(path)
		lab.Equal(t, path, status, http.StatusNotFound)
		lab.Contains(t, page, "No such page", `name="id"`, `href="/subsystems"`)
		lab.Equal(t, "markup from the address", strings.Contains(page, "<script"), false)
	}
}

func TestSearchFindsASeriesByAnyReply(t *testing.T) {
	v := visit(t)
	v.add(store.Review{Title: "wanted", State: store.Clean})
	v.add(store.Review{Title: "a suggestion", Kind: store.Reply, State: store.Skipped})
	thread := []string{"patch@example.org", "reply@example.org", "diff@example.org", "thanks@example.org"}
	v.fill(func(tx *store.Tx) {
		for n, id := range thread {
			tx.Messages().Add(&store.Message{Envelope: mail.Envelope{ID: id, Parents: thread[max(0, n-1):n]}}, nil)
		}
		tx.Messages().Assign(thread[0], 1)
		tx.Messages().Assign(thread[2], 2)
	})
	for _, id := range thread {
		lab.Equal(t, id, matches(rowPattern, v.read("/?id="+id)), []string{"clean wanted"})
	}
}
