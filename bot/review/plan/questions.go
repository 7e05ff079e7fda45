package plan

import (
	"context"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// An inquiry is the search for the objects that answer one of the rules' questions.
type inquiry struct {
	rules.Inquiry
	// source is the changed file that is listed if the answer stays incomplete.
	source string
	// dir is the directory whose Makefile builds that.
	dir string
	// open means that a rule still asks it.
	open bool

	// stages find the candidates, the likeliest first. Each runs once those of the one before are used up.
	stages     []stage
	candidates csource.Answer
	seen       map[string]bool
	// wanted tells which of a candidate's units count.
	wanted func(*kbuild.Unit) bool
	// stride is how many objects the next round may add. An answer is often the first, so it starts at one.
	stride int
	turns  int

	objects []string
	// spared means that the source leaves no doubt, so nothing is compiled, and no finding can rest on it.
	spared bool
	// doubt says why compiling every candidate does not settle it.
	doubt string
}

// A stage adds candidates to an inquiry. Its search of the text ends with timed.
type stage func(ctx, timed context.Context, in *inquiry) error

func (in *inquiry) exhausted() bool { return len(in.candidates.Sources) == 0 && len(in.stages) == 0 }

// Inquire takes all that the rules ask now. What they no longer ask is searched no further.
// unitOf gives the unit of an object at hand.
func (p *Planner) Inquire(asked []rules.Inquiry, unitOf func(object string) *kbuild.Unit) {
	s := &p.symbols
	for _, in := range s.inquiries {
		in.open = false
	}
	for _, a := range asked {
		in := s.byQuestion[a.Question]
		if in == nil || in.spared && in.Undoing && !a.Undoing { // what spared it holds only for the earlier tree
			u := unitOf(a.Object)
			in = &inquiry{Inquiry: a, source: u.Source, dir: u.Dir.Path, seen: map[string]bool{}, stride: 1}
			p.planInquiry(in)
			s.byQuestion[a.Question] = in
			s.inquiries = append(s.inquiries, in)
		}
		in.open = true
		in.Undoing = in.Undoing && a.Undoing
		in.UserAtHand = a.UserAtHand
		in.Again = in.Again || a.Again
		if len(a.Definers) > 0 {
			in.Definers = a.Definers
		}
	}
}

// Answers returns the questions for which every candidate has been chosen, with the objects of those.
func (p *Planner) Answers() map[rules.Question][]string {
	answers := map[rules.Question][]string{}
	for _, in := range p.symbols.inquiries {
		if in.exhausted() && !in.spared && !in.candidates.Partial && in.doubt == "" {
			objects := slices.Concat(in.objects, in.Definers)
			slices.Sort(objects)
			answers[in.Question] = slices.Compact(objects)
		}
	}
	return answers
}

func (s *symbolSearch) anyOpen() bool {
	return slices.ContainsFunc(s.inquiries, func(in *inquiry) bool { return in.open })
}

// serveInquiries chooses the next objects. What it takes to settle a symbol comes first. Then come users, which
// can be many: first of the symbols for which none is at hand yet, so that a limit leaves out only repeats.
func (p *Planner) serveInquiries(ctx, timed context.Context) error {
	full := len(p.pending) + p.limits.Batch
	var firstUsers, moreUsers []*inquiry
	for _, in := range p.symbols.inquiries {
		switch {
		case !in.open || in.exhausted():
		case !in.forUsers():
			if err := p.takeTurn(ctx, timed, in); err != nil {
				return err
			}
		case in.UserAtHand:
			moreUsers = append(moreUsers, in)
		default:
			firstUsers = append(firstUsers, in)
		}
	}
	if err := p.takeTurns(ctx, timed, firstUsers, full); err != nil {
		return err
	}
	if len(p.pending) >= full-p.limits.Batch/2 {
		return nil
	}
	return p.takeTurns(ctx, timed, moreUsers, full)
}

// takeTurns gives one object to each inquiry, the least served first, until that many objects are waiting.
func (p *Planner) takeTurns(ctx, timed context.Context, inquiries []*inquiry, full int) error {
	slices.SortStableFunc(inquiries, func(a, b *inquiry) int { return a.turns - b.turns })
	for waiting := -1; waiting < len(p.pending); {
		waiting = len(p.pending)
		for _, in := range inquiries {
			if len(p.pending) >= full {
				return nil
			}
			in.stride = 1
			in.turns++
			if err := p.takeTurn(ctx, timed, in); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (in *inquiry) forUsers() bool {
	return in.Kind == rules.Users || in.Kind == rules.UsersInModules || in.Kind == rules.NoinstrCode
}

// takeTurn goes through an inquiry's candidates until it has chosen its stride of objects.
func (p *Planner) takeTurn(ctx, timed context.Context, in *inquiry) error {
	before := len(p.pending)
	const mostWaiting = 2 // batches
	for !in.exhausted() && len(p.pending) < before+in.stride {
		pastLimit := p.symbols.inquiryBudget.spent() || timed.Err() != nil
		// Each module that has lost a symbol asks for the same objects, so the last ones cost nothing.
		if pastLimit && (in.forUsers() || len(in.Definers) == 0) {
			break
		}
		if len(in.candidates.Sources) > 0 {
			if p.mayWaitForUser(in) || len(p.pending) >= mostWaiting*p.limits.Batch {
				break
			}
			if err := p.takeCandidate(ctx, in, pastLimit); err != nil {
				return err
			}
			continue
		}
		if slices.ContainsFunc(p.pending, func(c Choice) bool { return slices.Contains(in.objects, c.Object) }) {
			break // those just chosen may make the next stage needless
		}
		next := in.stages[0]
		in.stages = in.stages[1:]
		if err := next(ctx, timed, in); err != nil {
			return err
		}
	}
	if len(p.pending) > before {
		in.stride = min(2*in.stride, p.limits.Batch)
	}
	return nil
}

// mayWaitForUser reports whether an object that is about to be compiled for another symbol may use this one too.
func (p *Planner) mayWaitForUser(in *inquiry) bool {
	if in.Kind != rules.Users || in.UserAtHand {
		return false
	}
	return slices.ContainsFunc(p.pending, func(c Choice) bool { return in.seen[p.symbols.sourceOf[c]] })
}

// takeCandidate chooses the units of the first. Past a limit it takes only those that are chosen already.
func (p *Planner) takeCandidate(ctx context.Context, in *inquiry, pastLimit bool) error {
	source := in.candidates.Sources[0]
	in.candidates.Sources = in.candidates.Sources[1:]
	// The earlier kernel must be complete too, or its references would look undefined. It comes first,
	// as the later one can use its plans and not the other way round.
	for _, k := range []*kbuild.Kernel{p.before, p.after} {
		if !k.Tree.Lookup(source).Exists() {
			continue
		}
		units, whole, err := p.unitsOf(ctx, k, source)
		if err != nil {
			return err
		}
		in.candidates.Partial = in.candidates.Partial || !whole
		for _, u := range units {
			switch {
			case !u.Linked || !in.wanted(u):
			case pastLimit && !p.chosen[ChoiceOf(u)]:
				in.candidates.Partial = true
			default:
				p.chooseFor(in, u)
			}
		}
	}
	return nil
}

func (p *Planner) chooseFor(in *inquiry, u *kbuild.Unit) {
	if !p.chosen[ChoiceOf(u)] {
		p.symbols.sourceOf[ChoiceOf(u)] = u.Source
	}
	p.choose(u, &p.symbols.inquiryBudget, nil)
	in.objects = append(in.objects, u.Object)
}
