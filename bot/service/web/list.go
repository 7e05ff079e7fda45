package web

import (
	"net/http"
	"strconv"
	"strings"

	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

type listPage struct {
	Reviews []service.Summary `json:"reviews"`
	// Older is the query for the next page.
	Older string `json:"older,omitempty"`

	Filter     store.Filter  `json:"-"`
	Find       string        `json:"-"`
	Subsystems []string      `json:"-"`
	States     []store.State `json:"-"`
	Rules      []*rules.Rule `json:"-"`
}

const pageSize = 50

func (s *site) list(tx *store.Tx, req *http.Request) listPage {
	q := req.URL.Query()
	p := listPage{Reviews: []service.Summary{}, Find: strings.TrimSpace(q.Get("id")), States: store.States, Rules: rules.All}
	p.Filter.Subsystem = q.Get("subsystem")
	p.Filter.State = store.State(strings.ToLower(q.Get("state")))
	p.Filter.Rule = strings.ToLower(q.Get("rule"))
	p.Filter.Before, _ = strconv.ParseInt(q.Get("before"), 10, 64) // anything else means the first page
	// That a withheld review matches a state or a rule would give its result away.
	p.Filter.Shown = !s.config.Web.ShowPrivate && (p.Filter.State != "" || p.Filter.Rule != "")
	for _, each := range s.service.Policy(tx).Subsystems {
		p.Subsystems = append(p.Subsystems, each.Name)
	}
	if p.Find != "" {
		id := strings.Trim(p.Find, "<>")
		if _, linked, err := mail.ParseLink(id); err == nil {
			id = linked
		}
		if r := tx.Peek(tx.ReviewOfMail(id)); r.ID != 0 {
			p.Reviews = append(p.Reviews, s.summary(r))
		}
		return p
	}
	for _, r := range tx.Reviews(p.Filter, pageSize) {
		p.Reviews = append(p.Reviews, s.summary(r))
	}
	if len(p.Reviews) == pageSize {
		q.Set("before", strconv.FormatInt(p.Reviews[pageSize-1].ID, 10))
		p.Older = "?" + q.Encode()
	}
	return p
}
