package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/rules"
)

type listPage struct {
	Reviews []service.Summary `json:"reviews"`
	paging

	Find    string `json:"-"`
	Filters []menu `json:"-"`
}

// paging links the parts of a long list.
type paging struct {
	// Older and Newest are the queries for the next page and for the first.
	Older  string `json:"older,omitempty"`
	Newest string `json:"-"`
}

// A menu is one filter of the form.
type menu struct {
	Name, Chosen string
	Options      []string
}

// newMenu takes the choice in any letter case. It offers an unknown one too, so that the form
// always shows what the list was filtered by.
func newMenu(req *http.Request, name string, options []string) menu {
	chosen := strings.TrimSpace(req.URL.Query().Get(name))
	if n := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, chosen) }); n >= 0 {
		chosen = options[n]
	} else if chosen != "" {
		options = append(options, chosen)
	}
	return menu{Name: name, Chosen: chosen, Options: options}
}

// withFindings is the choice of state that selects all reviews with errors or warnings.
const withFindings = "faulty or warnings"

func (s *site) menus(tx *store.Tx, req *http.Request) (subsystem, state, rule menu) {
	var subsystems, states, ruleNames []string
	for _, each := range s.service.Policy(tx).Subsystems {
		subsystems = append(subsystems, each.Name)
	}
	for _, each := range store.States {
		states = append(states, string(each))
	}
	states = append(states, service.OnlyWarnings, withFindings)
	if s.view() == store.Public {
		states = append(states, string(withheld))
	}
	for _, each := range rules.All {
		ruleNames = append(ruleNames, each.Name)
	}
	return newMenu(req, "subsystem", subsystems), newMenu(req, "state", states), newMenu(req, "rule", ruleNames)
}

const pageSize = 50

func (s *site) list(tx *store.Tx, req *http.Request) listPage {
	p := listPage{Reviews: []service.Summary{}, Find: strings.TrimSpace(req.URL.Query().Get("id"))}
	subsystem, state, rule := s.menus(tx, req)
	p.Filters = []menu{subsystem, state, rule}
	if p.Find != "" {
		for n := range p.Filters {
			p.Filters[n].Chosen = "" // a search goes through all reviews
		}
		if r := s.search(tx, p.Find); r.ID != 0 {
			p.Reviews = append(p.Reviews, s.summary(tx, r))
		}
		return p
	}
	// In JSON, the field "state" is "faulty" for warnings too.
	if isAPI(req) && state.Chosen == string(store.Faulty) {
		state.Chosen = withFindings
	}
	p.Reviews, p.paging = s.onePage(tx, req, query{subsystem: subsystem.Chosen, result: state.Chosen, rule: rule.Chosen}, pageSize)
	return p
}

// A query selects reviews by what the pages show of them, so that it tells no more than they do.
type query struct {
	kind                    store.Kind
	subsystem, result, rule string
}

func (q query) matches(shown service.Summary) bool {
	sameResult := q.result == shown.Result || q.result == withFindings && shown.State == store.Faulty
	return (q.result == "" || sameResult) &&
		(q.subsystem == "" || slices.ContainsFunc(shown.Subsystems, func(name string) bool { return strings.EqualFold(name, q.subsystem) })) &&
		(q.rule == "" || slices.Contains(shown.Rules, q.rule))
}

// filter has the store leave out most of what does not match.
func (q query) filter() store.Filter {
	f := store.Filter{Kind: q.kind, Subsystem: q.subsystem, Rule: q.rule, State: store.State(q.result)}
	switch q.result {
	case service.OnlyWarnings, withFindings:
		f.State = store.Faulty
	case string(withheld):
		f.State = ""
		f.Withheld = true
	}
	return f
}

// newest returns the newest reviews that match and have an ID below that one. Zero stands for no bound.
func (s *site) newest(tx *store.Tx, q query, before int64, limit int) []service.Summary {
	found := []service.Summary{}
	f := q.filter()
	f.Before = before
	for {
		batch := tx.Reviews(f, limit)
		for _, r := range batch {
			if shown := s.summary(tx, r); q.matches(shown) {
				found = append(found, shown)
			}
			if len(found) == limit {
				return found
			}
			f.Before = r.ID
		}
		if len(batch) < limit {
			return found
		}
	}
}

// onePage returns the part of a list that the request asks for.
func (s *site) onePage(tx *store.Tx, req *http.Request, q query, size int) ([]service.Summary, paging) {
	values := req.URL.Query()
	before, _ := strconv.ParseInt(values.Get("before"), 10, 64) // anything else means the first page
	found := s.newest(tx, q, before, size+1)
	var links paging
	if before != 0 {
		values.Del("before")
		links.Newest = "?" + values.Encode()
	}
	if len(found) > size {
		found = found[:size]
		values.Set("before", strconv.FormatInt(found[size-1].ID, 10))
		links.Older = "?" + values.Encode()
	}
	return found, links
}
