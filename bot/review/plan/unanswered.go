package plan

import (
	"fmt"
	"slices"
	"strings"

	"kvet/rules"
)

// reportOpenInquiries lists the files on whose behalf a question is still asked, and has no full answer.
// Each is listed once for each way in which files were left out.
func (p *Planner) reportOpenInquiries(why string) {
	type topic struct{ source, relation string }
	var topics []topic
	left := map[topic][]*inquiry{}
	doubted := map[string]bool{}
	for _, in := range p.symbols.inquiries {
		switch {
		case !in.open || in.spared:
		case !in.exhausted() || in.candidates.Partial:
			t := topic{in.source, relationOf(in.Question)}
			if left[t] == nil {
				topics = append(topics, t)
			}
			left[t] = append(left[t], in)
		case in.doubt != "" && !doubted[in.source]:
			doubted[in.source] = true
			p.shortfalls = append(p.shortfalls, Shortfall{File: in.source, Reason: in.doubt, Rule: in.Rule})
		}
	}
	for _, t := range topics {
		r := &request{source: t.source, rule: left[t][0].Rule}
		var symbols []string
		for _, in := range left[t] {
			r.Sources = append(r.Sources, in.candidates.Sources...)
			r.Partial = r.Partial || in.candidates.Partial || len(in.stages) > 0
			symbols = append(symbols, in.Symbol)
		}
		r.Sources = distinct(r.Sources)
		r.relation = strings.TrimSpace(t.relation + " " + oneOf(distinct(symbols)))
		p.reportLeftOut(r, why)
	}
}

// distinct keeps the first of equal names.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

func oneOf(symbols []string) string {
	if len(symbols) <= 2 {
		return strings.Join(symbols, " or ")
	}
	return fmt.Sprintf("%s or one of %d other symbols", symbols[0], len(symbols)-1)
}

// relationOf completes "files that ...", up to the symbol if there is one.
func relationOf(q rules.Question) string {
	switch q.Kind {
	case rules.Users, rules.UsersInModules:
		return "may refer to"
	case rules.Exporters:
		return "may export"
	case rules.Members, rules.Importers:
		return "are part of the module " + q.Module
	case rules.NoinstrCode:
		return "have noinstr code"
	}
	return "may define"
}
