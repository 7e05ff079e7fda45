package plan

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"kvet/bot/lab"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

// unitsOf gives a source one object. It has none if its name starts with "off", and five if with "many".
func unitsOf(_ context.Context, source string) ([]Candidate, error) {
	stem := strings.TrimSuffix(source, path.Ext(source))
	switch {
	case strings.HasPrefix(source, "off"):
		return nil, nil
	case strings.HasPrefix(source, "many"):
		var all []Candidate
		for _, name := range numbered(stem+"_%d", 5) {
			all = append(all, Candidate{Unit{Object: name + ".o"}, name + ".c"})
		}
		return all, nil
	}
	return []Candidate{{Unit{Object: stem + ".o"}, source}}, nil
}

func numbered(format string, count int) []string {
	var names []string
	for n := range count {
		names = append(names, fmt.Sprintf(format, n))
	}
	return names
}

func wantOf(limit Limit, sources ...string) *Want {
	return &Want{Limit: limit, Files: []string{"x.h"}, Sources: sources, Units: unitsOf, Relation: "use it"}
}

func only(limit Limit, count int) Limits {
	l := None()
	l.Objects[limit] = count
	return l
}

// round returns the objects of the next one.
func round(t lab.T, p *Plan, wants ...*Want) []string {
	units, err := p.Next(context.Background(), wants)
	lab.Must(t, err)
	var objects []string
	for _, u := range units {
		objects = append(objects, u.Object)
	}
	return objects
}

// roundSizes goes on until nothing more is chosen.
func roundSizes(t lab.T, p *Plan, wants ...*Want) []int {
	var sizes []int
	for objects := round(t, p, wants...); objects != nil; objects = round(t, p, wants...) {
		sizes = append(sizes, len(objects))
	}
	return sizes
}

func TestWantsTakeTurns(t *testing.T) {
	long, short := wantOf(Users, "a.c", "b.c", "c.c", "d.c"), wantOf(Users, "y.c", "z.c")
	lab.Equal(t, "objects", round(t, New(only(Users, 5)), long, short), []string{"a.o", "y.o", "b.o", "z.o", "c.o"})
	lab.Equal(t, "complete", []bool{long.Complete(), short.Complete()}, []bool{false, true})
}

func TestEachLimitReturnsWhatItCuts(t *testing.T) {
	cut, header := []string{"c.c", "d.c"}, []string{"x.h"}
	for limit, later := range map[Limit][]string{
		Sources: cut, Rebuilt: cut, Namers: cut, Users: cut, Includers: cut, Definers: header, Referrers: header,
	} {
		p := New(only(limit, 2))
		wants := []*Want{wantOf(limit, "a.c", "b.c", "c.c", "d.c"), wantOf((limit+1)%Witnesses, "x.c", "y.c", "z.c")}
		lab.Equal(t, fmt.Sprint("objects of ", limit), round(t, p, wants...), []string{"a.o", "x.o", "b.o", "y.o", "z.o"})
		lab.Equal(t, fmt.Sprint("gaps of ", limit), p.Gaps(wants), []Gap{{
			File: "x.h", Reason: "the object budget ran out: 2 more files use it and were not compiled", LeftOut: cut, Later: later,
		}})
	}
}

func TestWitnessesHaveNoLimit(t *testing.T) {
	p, w := New(Limits{}), wantOf(Witnesses, numbered("%d.c", 100)...)
	lab.Equal(t, "rounds", roundSizes(t, p, w), []int{100})
	lab.Equal(t, "gaps", p.Gaps([]*Want{w}), nil)
}

func TestWhatCountsAgainstALimit(t *testing.T) {
	for _, c := range []struct {
		what         string
		sources      []string
		chosen, left int
	}{
		{"C", numbered("%d.c", 5), 2, 3},
		{"assembly, by eighths", numbered("%d.S", 20), 16, 4},
		{"what is not built, by far less", numbered("off%d.c", 50), 0, 2},
		{"and only once", slices.Repeat([]string{"off.c"}, 50), 0, 0},
		{"what is chosen already, not at all", []string{"a.c", "a.c", "a.c", "b.c"}, 2, 0},
		{"each object of one source", []string{"many.c"}, 2, 3},
	} {
		p, w := New(only(Users, 2)), wantOf(Users, c.sources...)
		lab.Equal(t, c.what, []int{len(round(t, p, w)), len(p.leftOut(w))}, []int{c.chosen, c.left})
		lab.Equal(t, c.what+": complete", w.Complete(), c.left == 0)
	}
}

func TestAddedUnitsAreFree(t *testing.T) {
	p := New(only(Users, 1))
	p.Add(Unit{Object: "a.o"}, Unit{Object: "a.o"})
	lab.Equal(t, "objects", round(t, p, wantOf(Users, "a.c", "b.c", "c.c")), []string{"a.o", "b.o"})
	lab.Equal(t, "chosen for the header", p.ChosenFor("x.h"), []string{"a.o", "b.o"})
	lab.Equal(t, "had a turn", []bool{p.HadTurn("b.c"), p.HadTurn("c.c")}, []bool{true, false})
}

func TestGaps(t *testing.T) {
	const spent = "the object budget ran out: "
	b, header := []string{"b.c"}, []string{"x.h"}
	stage := []func(context.Context) error{func(context.Context) error { return nil }}
	for what, c := range map[string]struct {
		want Want
		gaps []Gap
	}{
		"nothing cut": {Want{Limit: Users, Sources: []string{"a.c"}, Relation: "use it"}, nil},
		"no relation": {Want{Limit: Users, Sources: []string{"a.c", "b.c"}}, nil},
		"the changed file itself": {
			Want{Limit: Sources, Files: b, Sources: []string{"a.c", "b.c"}, Relation: "include it"},
			[]Gap{{File: "b.c", Reason: "not compiled, as the object budget ran out", Later: b}},
		},
		"some have no name": {
			Want{Limit: Users, Sources: []string{"a.c", "b.c"}, Partial: true, Relation: "use it"},
			[]Gap{{File: "x.h", Reason: spent + "at least 1 more files use it and were not compiled", LeftOut: b, Later: b}},
		},
		"none has a name": {
			Want{Limit: Users, Partial: true, Relation: "use it"},
			[]Gap{{File: "x.h", Reason: "the budget for the search ran out: more files use it and were not compiled"}},
		},
		"a stage has not run": {
			Want{Limit: Users, Sources: []string{"a.c", "b.c"}, Stages: stage, Relation: "use it"},
			[]Gap{{File: "x.h", Reason: spent + "at least 1 more files use it and were not compiled", LeftOut: b, Later: header}},
		},
		"a doubt": {
			Want{Limit: Users, Sources: []string{"a.c"}, Doubt: "a generator may write it", Rule: "link"},
			[]Gap{{File: "x.h", Reason: "a generator may write it", Rule: "link"}},
		},
	} {
		w, p := &c.want, New(only(c.want.Limit, 1))
		w.Units = unitsOf
		if w.Files == nil {
			w.Files = header
		}
		round(t, p, w)
		lab.Equal(t, what, p.Gaps([]*Want{w}), c.gaps)
	}
}

func TestSymbolsShareAGap(t *testing.T) {
	for count, symbols := range map[int]string{2: "s0 or s1", 10: "s0, s1, s2, s3, s4, s5, s6 or one of 3 other symbols"} {
		var wants []*Want
		for _, symbol := range numbered("s%d", count) {
			w := wantOf(Referrers, "a.c")
			w.Relation, w.Symbol = "refer to", symbol
			wants = append(wants, w)
		}
		gaps := New(Limits{}).Gaps(wants)
		lab.Equal(t, "gaps", len(gaps), 1)
		lab.Contains(t, gaps[0].Reason, "1 more files refer to "+symbols+" and")
	}
}

func TestWhatAnotherWantCompiledIsNoGap(t *testing.T) {
	p := New(only(Users, 0))
	wants := []*Want{wantOf(Users, "a.c", "b.c"), wantOf(Namers, "a.c")}
	round(t, p, wants...)
	lab.Equal(t, "left out", p.Gaps(wants)[0].LeftOut, []string{"b.c"})
}

func TestGradualWantDoubles(t *testing.T) {
	w := wantOf(Definers, numbered("%d.c", 200)...)
	w.Gradual = true
	lab.Equal(t, "rounds", roundSizes(t, New(None()), w), []int{1, 2, 4, 8, 16, 32, 64, 64, 9})
}

func TestGradualWantWaitsForWhatAnotherHasChosen(t *testing.T) {
	p, w := New(None()), wantOf(Definers, "a.c", "b.c")
	w.Gradual = true
	lab.Equal(t, "first", round(t, p, wantOf(Sources, "a.c"), w), []string{"a.o"})
	lab.Equal(t, "second", round(t, p, w), []string{"b.o"})
}

func TestAStageRunsOnceTheSourcesAreUsedUp(t *testing.T) {
	p, w := New(None()), wantOf(Definers, "a.c")
	w.Gradual = true
	failure := errors.New("no index")
	w.Stages = []func(context.Context) error{
		func(context.Context) error { w.Sources = []string{"b.c"}; return nil },
		func(context.Context) error { return failure },
	}
	lab.Equal(t, "first", round(t, p, w), []string{"a.o"})
	lab.Equal(t, "stages left", len(w.Stages), 2)
	lab.Equal(t, "second", round(t, p, w), []string{"b.o"})
	_, err := p.Next(t.Context(), []*Want{w})
	lab.Fails(t, err, failure.Error())
}

func TestTimeCountsOnlyWhereItIsSet(t *testing.T) {
	for _, c := range []struct {
		what                 string
		limit                Limit
		deadline, searchTime time.Duration
		chosen               int
		reason               string
	}{
		{what: "no time, for the change", limit: Users, chosen: 20},
		{what: "no time, for references", limit: Referrers, chosen: 20},
		{what: "a deadline", limit: Users, deadline: 150 * time.Minute, chosen: 3, reason: "the time budget ran out"},
		{what: "a deadline that is past", limit: Users, deadline: -time.Hour, chosen: 1, reason: "the time budget ran out"},
		{what: "a deadline, for references", limit: Referrers, deadline: time.Minute, chosen: 20},
		{what: "a search time", limit: Referrers, searchTime: 90 * time.Minute, chosen: 2, reason: "the time budget of 1h30m0s ran out"},
		{what: "a search time, for the change", limit: Users, searchTime: time.Minute, chosen: 20},
		{what: "both, for witnesses", limit: Witnesses, deadline: time.Minute, searchTime: time.Minute, chosen: 20},
	} {
		synctest.Test(t, func(t *testing.T) {
			limits := ForPatch(0)
			limits.SearchTime = c.searchTime
			if c.deadline != 0 {
				limits.Deadline = time.Now().Add(c.deadline)
			}
			p, w := New(limits), wantOf(c.limit, numbered("%d.c", 20)...)
			w.Units = func(ctx context.Context, source string) ([]Candidate, error) {
				time.Sleep(time.Hour)
				return unitsOf(ctx, source)
			}
			roundSizes(t, p, w)
			reason := ""
			for _, gap := range p.Gaps([]*Want{w}) {
				reason, _, _ = strings.Cut(gap.Reason, ":")
			}
			lab.Equal(t, c.what, fmt.Sprint(len(w.Objects), " ", reason), fmt.Sprint(c.chosen, " ", c.reason))
		})
	}
}

func TestDefaultLimits(t *testing.T) {
	lab.Equal(t, "a patch has room for 300 that spell out a name", ForPatch(0).Objects[Namers] >= 300, true)
	lab.Equal(t, "a scan compiles every changed source", ForScan(0).Objects[Sources], Unlimited)
	for _, l := range []Limits{ForPatch(1), ForScan(1)} {
		lab.Equal(t, "the least budget leaves a limit with no room", slices.Contains(l.Objects[:], 0) || l.Configs == 0, false)
	}
}

func TestSpread(t *testing.T) {
	got := Spread([]string{"a/1.c", "a/2.c", "a/3.c", "b/1.c", "b/2.c", "a/c/1.c"})
	lab.Equal(t, "order", got, []string{"a/1.c", "b/1.c", "a/c/1.c", "a/2.c", "b/2.c", "a/3.c"})
}

func TestEverySourceIsChosenOrNotBuiltOrInAGap(t *testing.T) {
	names := rapid.SliceOfN(rapid.StringMatching(`(off|many|)[a-f]\.c|[g-k]\.S`), 0, 12)
	rapid.Check(t, func(r *rapid.T) {
		var limits Limits
		for n := range limits.Objects {
			limits.Objects[n] = rapid.IntRange(0, 4).Draw(r, "limit")
		}
		var wants []*Want
		asked := map[*Want][]string{}
		for _, file := range numbered("%d.h", rapid.IntRange(1, 5).Draw(r, "wants")) {
			w := wantOf(Limit(rapid.Uint8Max(uint8(Witnesses)).Draw(r, "kind")), names.Draw(r, "sources")...)
			w.Files = []string{file}
			w.Gradual = rapid.Bool().Draw(r, "gradual")
			asked[w] = w.Sources
			wants = append(wants, w)
		}
		p := New(limits)
		var chosen []string
		for objects := round(r, p, wants...); objects != nil; objects = round(r, p, wants...) {
			chosen = append(chosen, objects...)
		}
		if len(Distinct(chosen)) != len(chosen) {
			r.Fatalf("an object was chosen twice: %v", chosen)
		}
		leftOut := map[string][]string{}
		for _, gap := range p.Gaps(wants) {
			leftOut[gap.File] = gap.LeftOut
		}
		for _, w := range wants {
			named := leftOut[w.Files[0]]
			for _, source := range asked[w] {
				candidates, _ := unitsOf(r.Context(), source)
				for _, c := range candidates {
					if !slices.Contains(chosen, c.Object) && !slices.Contains(named, source) && !slices.Contains(named, c.Source) {
						r.Fatalf("%s of %s was dropped without a word", c.Object, source)
					}
				}
			}
		}
	})
}

func TestQuickTakesFewOnlyWhereUsersAreLeftOutAnyway(t *testing.T) {
	limits := ForPatch(0)
	most := limits.Objects[Users] + limits.mostMisses(Users)
	for candidates, want := range map[int]int{20: 20, most: 32, 2 * most: 4} {
		p := New(limits.Quick())
		w := wantOf(Users, numbered("user%d.c", candidates)...)
		lab.Equal(t, fmt.Sprint("objects of ", candidates), len(round(t, p, w)), want)
		if want == 4 {
			reason := fmt.Sprintf("a quick check takes only a few: %d more files use it and were not compiled", candidates-want)
			lab.Equal(t, "the gap", p.Gaps([]*Want{w})[0].Reason, reason)
		}
	}
}
