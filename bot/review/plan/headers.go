package plan

import (
	"context"
	"math"
	"slices"
	"strings"

	"kvet/bot/review/csource"
	"kvet/bot/review/kbuild"
)

// fewIncluders is the number of sources up to which all that include a changed header are compiled,
// whatever they use of it.
const fewIncluders = 8

const useWhatChanged = "use what changed"

// addHeaderUsers chooses what uses the changed parts of headers, generated ones included.
func (p *Planner) addHeaderUsers(ctx context.Context, generated []string) error {
	var requests []*request
	for _, change := range p.changes {
		if !kbuild.IsHeader(change.Path) {
			continue
		}
		s := &sample{header: change.Path, request: request{changed: []string{change.Path}}, budget: &p.includers}
		if change.New.Exists() {
			p.samples = append(p.samples, s)
		}
		items := csource.Changed(p.before.Tree.Read(change.Path), p.after.Tree.Read(change.Path))
		// A header that comes or goes changes which file an #include finds, and a link can lead anywhere.
		replaced := !change.Old.IsFile() || !change.New.IsFile()
		if len(items) == 0 && !replaced {
			continue
		}
		if len(requests) >= 2*p.limits.Users { // more could not get an object each
			p.skip(change.Path)
			continue
		}
		users, everyIncluder := p.usersOf(ctx, change.Path, change.Path, items, replaced)
		if !everyIncluder && slices.ContainsFunc(items, isDeclaration) {
			s.checkAlone = true
			// A declaration breaks any assembly that sees it, whether or not that uses it.
			p.samples = append(p.samples, &sample{header: s.header, request: s.request, budget: s.budget, inAssembly: true})
		}
		requests = append(requests, &request{Answer: users, changed: s.changed, relation: useWhatChanged})
	}
	for _, header := range generated {
		causes := p.causes(header)
		items := csource.Changed(p.before.Generated(header), p.after.Generated(header))
		users, _ := p.usersOf(ctx, header, causes[0], items, false)
		requests = append(requests, &request{Answer: users, changed: causes, relation: useWhatChanged})
	}
	if err := p.serve(ctx, requests, &p.users, math.MaxInt); err != nil {
		return err
	}
	for _, r := range requests {
		p.reportLeftOut(r, outOfObjects)
		if len(r.Sources) == 0 && !r.Partial {
			p.sampleOtherHeaders(r)
		}
	}
	return ctx.Err()
}

func isDeclaration(it csource.Item) bool { return it.Kind == csource.Declaration }

// reachesEveryIncluder reports whether a source can be changed by the item without using a name of it.
func reachesEveryIncluder(it csource.Item) bool {
	return it.Kind == csource.Expansion || it.Kind == csource.Definition || len(it.Names) == 0
}

// usersOf returns the sources that the changed items of a header can affect, and whether those are all
// that include it.
func (p *Planner) usersOf(ctx context.Context, header, near string, items []csource.Item, replaced bool) (csource.Answer, bool) {
	includers := p.search.Includers(header)
	if !includers.Partial && len(includers.Sources) <= fewIncluders {
		return includers, true
	}
	q := csource.Question{Header: header, Near: near}
	for _, it := range items {
		for _, name := range it.Names {
			q.Names = append(q.Names, name)
			// IS_ENABLED() pastes this on.
			if symbol, isModule := strings.CutSuffix(name, "_MODULE"); isModule && header == kbuild.Autoconf {
				q.Names = append(q.Names, symbol)
			}
		}
	}
	users := p.search.Users(ctx, q)
	if !replaced && !slices.ContainsFunc(items, reachesEveryIncluder) {
		return users, false
	}
	// Those that use a name are the likeliest to show a fault, so they go first.
	listed := map[string]bool{}
	for _, source := range users.Sources {
		listed[source] = true
	}
	rest := slices.DeleteFunc(includers.Sources, func(source string) bool { return listed[source] })
	return csource.Answer{Sources: append(users.Sources, rest...), Partial: includers.Partial}, true
}

// sampleOtherHeaders makes sure of the headers whose own code uses a change.
func (p *Planner) sampleOtherHeaders(r *request) {
	for _, header := range r.Headers {
		p.samples = append(p.samples, &sample{
			header:  header,
			request: request{changed: r.changed, relation: "include " + header + ", which uses what changed,"},
			budget:  &p.users,
		})
	}
}
