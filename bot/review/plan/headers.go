package plan

import (
	"context"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// fewIncluders is the number of sources up to which all that include a changed header are compiled,
// whatever they use of it.
const fewIncluders = 8

const useWhatChanged = "use what changed"

// findHeaderUsers lists what uses the changed parts of headers, generated ones included.
func (p *Planner) findHeaderUsers(ctx context.Context, generated []string) {
	var requests []*request
	for n, change := range p.changes {
		if !kbuild.IsHeader(change.Path) {
			continue
		}
		p.after.Progress("looking for the users of "+change.Path, n+1, len(p.changes))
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
		// More could not get an object each.
		if len(requests) >= 2*p.limits.Users || len(requests) > 0 && isPast(p.limits.Deadline) {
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
	p.headerUsers = requests
}

// addHeaderUsers chooses the next of those, and moves on to the next step if there are to be no more.
func (p *Planner) addHeaderUsers(ctx context.Context, most int) error {
	if err := p.serve(ctx, p.headerUsers, &p.users, most); err != nil {
		return err
	}
	if len(p.pending) >= most {
		return nil
	}
	p.step = allAdded
	for _, r := range p.headerUsers {
		if err := p.serveChosen(ctx, r, &p.users); err != nil {
			return err
		}
		p.reportLeftOut(r, p.whyLeftOut())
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
