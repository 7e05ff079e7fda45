package compare

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kvet/rules"
)

// A difference says what became of the findings between two trees.
type difference struct {
	introduced, gone []rules.Finding
	kept             []Pair
}

// A Pair is one fault in both trees.
type Pair struct{ Old, Now rules.Finding }

// A Place tells apart the findings of one build, even those of equal identity.
type Place struct {
	rules.Identity
	symbol, detail string
	offset         int
}

// PlaceOf returns that of a finding.
func PlaceOf(f rules.Finding) Place { return Place{IdentityOf(f), f.Symbol, f.Detail, f.Offset} }

// IdentityOf leaves out the object of a compiler's warning. Any that prints it may stand for it.
func IdentityOf(f rules.Finding) rules.Identity {
	id := f.Identity()
	if isCompilerWarning(f) {
		id.Object = ""
	}
	return id
}

// Includes reports whether a finding is among some of the same build.
func Includes(findings []rules.Finding, wanted rules.Finding) bool {
	return slices.ContainsFunc(findings, func(f rules.Finding) bool { return PlaceOf(f) == PlaceOf(wanted) })
}

func isCompilerWarning(f rules.Finding) bool { return f.Scope() == rules.CompilerScope }

// subtract pairs off the findings of two trees, from the surest likeness to the loosest. Each old one
// excuses one new one and no more, so an old fault never hides a second. defines tells which symbols an
// object of the later tree has.
func subtract(before, after []rules.Finding, defines func(object, symbol string) bool) difference {
	warnings := subtractWarnings(only(before, isCompilerWarning), only(after, isCompilerWarning))
	d := difference{
		gone:       slices.DeleteFunc(slices.Clone(before), isCompilerWarning),
		introduced: slices.DeleteFunc(slices.Clone(after), isCompilerWarning),
	}
	d.pairBy(withCodeAround)
	d.pairBy(withCodeBefore)
	d.pairBy(func(f rules.Finding) rules.Identity { return f.Identity() })
	d.pairBy(inAnyObject)
	d.pairBy(byTargetAlone)
	d.pairRenamed(defines)
	d.gone = append(d.gone, warnings.gone...)
	d.introduced = append(d.introduced, warnings.introduced...)
	d.kept = append(d.kept, warnings.kept...)
	return d
}

// pairMovedErrors follows a file that does not compile to another name. Only one of the trees has a moved object.
func (d *difference) pairMovedErrors(moved func(object string) bool) {
	d.pairBy(func(f rules.Finding) rules.Identity {
		if f.IsCompileError() && moved(f.Object) {
			return rules.Identity{Rule: f.Rule, Kind: f.Message, Target: f.Detail}
		}
		return rules.Identity{Kind: fmt.Sprint(PlaceOf(f))} // which subtract has paired already
	})
}

func only(findings []rules.Finding, wanted func(rules.Finding) bool) []rules.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool { return !wanted(f) })
}

// subtractWarnings pairs off a compiler's warnings. A warning's kind has its file, its symbol is its
// function, and its detail the text of its line. It stays the same warning if any one of those changes.
func subtractWarnings(before, after []rules.Finding) difference {
	key := func(parts ...string) rules.Identity { return rules.Identity{Kind: strings.Join(parts, "\n")} }
	d := difference{gone: before, introduced: after}
	d.pairBy(func(f rules.Finding) rules.Identity { return key(f.Kind, f.Symbol, f.Detail, f.Message) })
	d.pairBy(func(f rules.Finding) rules.Identity { return key(f.Kind, f.Symbol, f.Detail) })
	d.pairBy(func(f rules.Finding) rules.Identity { return key(rules.Wording(f), f.Symbol, f.Detail) })
	d.pairBy(func(f rules.Finding) rules.Identity { return key(f.Kind, f.Symbol) })
	d.pairBy(func(f rules.Finding) rules.Identity { return key(f.Kind, f.Detail) })
	return d
}

var listedNumber = regexp.MustCompile(`\b[0-9a-f]+:|\+0x[0-9a-f]+`)

// withCode adds some lines of a finding's listing to its identity, without their offsets.
func withCode(f rules.Finding, lines []string) rules.Identity {
	id := f.Identity()
	code := listedNumber.ReplaceAllString(strings.Join(lines, " "), "")
	id.Kind += f.Detail + strings.Join(strings.Fields(code), " ")
	return id
}

func withCodeAround(f rules.Finding) rules.Identity { return withCode(f, f.Listing) }

func withCodeBefore(f rules.Finding) rules.Identity {
	marked := slices.IndexFunc(f.Listing, func(line string) bool { return strings.HasPrefix(line, ">") })
	if marked < 1 {
		return withCode(f, nil)
	}
	return withCode(f, f.Listing[marked-1:marked])
}

// inAnyObject follows code that moves to another file.
func inAnyObject(f rules.Finding) rules.Identity {
	id := f.Identity()
	if id.Symbol != "" {
		id.Object = ""
	}
	return id
}

// byTargetAlone follows a reference that moves elsewhere, where the fault is in what it points at.
func byTargetAlone(f rules.Finding) rules.Identity {
	if !f.Repair.AtTarget() {
		return f.Identity()
	}
	return rules.Identity{Rule: f.Rule, Object: causeObject(f), Target: rules.BaseName(f.Target)}
}

// causeObject returns the object in which the fault would be repaired.
func causeObject(f rules.Finding) string {
	objects := f.Objects()
	return objects[len(objects)-1]
}

// pairBy pairs, in their order, the findings that have equal keys.
func (d *difference) pairBy(key func(rules.Finding) rules.Identity) {
	waiting := map[rules.Identity][]int{}
	for n, f := range d.gone {
		k := key(f)
		waiting[k] = append(waiting[k], n)
	}
	partner := map[int]int{}
	for n, f := range d.introduced {
		k := key(f)
		if queue := waiting[k]; len(queue) > 0 {
			partner[queue[0]] = n
			waiting[k] = queue[1:]
		}
	}
	d.keep(partner)
}

// keep moves pairs out of gone and introduced. It takes an index into the second for each into the first.
func (d *difference) keep(partner map[int]int) {
	var gone, introduced []rules.Finding
	paired := map[int]bool{}
	for n, old := range d.gone {
		now, ok := partner[n]
		if !ok {
			gone = append(gone, old)
			continue
		}
		paired[now] = true
		d.kept = append(d.kept, Pair{old, d.introduced[now]})
	}
	for n, f := range d.introduced {
		if !paired[n] {
			introduced = append(introduced, f)
		}
	}
	d.gone = gone
	d.introduced = introduced
}

// pairRenamed follows code that is renamed: whichever name differs must be gone from the later tree.
func (d *difference) pairRenamed(defines func(object, symbol string) bool) {
	if len(d.introduced) == 0 {
		return
	}
	type oldFault struct {
		id                     rules.Identity
		symbolGone, targetGone bool
	}
	var old []oldFault
	candidates := map[rules.Identity][]int{}
	for n, f := range d.gone {
		old = append(old, oldFault{
			id: f.Identity(),
			// Where the fault is in the target, it does not matter who refers to that.
			symbolGone: f.Repair.AtTarget() || !defines(f.Object, f.Symbol),
			targetGone: !defines(causeObject(f), f.Target),
		})
		candidates[withoutNames(f)] = append(candidates[withoutNames(f)], n)
	}
	m := matching{partner: map[int]int{}}
	for _, f := range d.introduced {
		id := f.Identity()
		var fitting []int
		for _, n := range candidates[withoutNames(f)] {
			symbolFits := old[n].id.Symbol == id.Symbol || old[n].symbolGone
			targetFits := old[n].id.Target == id.Target || old[n].targetGone
			if symbolFits && targetFits {
				fitting = append(fitting, n)
			}
		}
		m.add(fitting)
	}
	d.keep(m.partner)
}

func withoutNames(f rules.Finding) rules.Identity {
	if f.Repair.AtTarget() {
		return rules.Identity{Rule: f.Rule, Object: causeObject(f)}
	}
	return rules.Identity{Rule: f.Rule, Kind: f.Kind, Object: f.Object}
}

// A matching pairs as many new findings with old ones as can be. Taking the first that fits would not do:
// it may be the only one that fits another.
type matching struct {
	fitting [][]int     // for each new finding, the old ones that could be it
	partner map[int]int // for each old finding that is taken, the new one
}

func (m *matching) add(fitting []int) {
	m.fitting = append(m.fitting, fitting)
	m.place(len(m.fitting)-1, map[int]bool{})
}

// place finds a partner for a new finding, if need be by finding others for those that are placed already.
func (m *matching) place(now int, asked map[int]bool) bool {
	for _, old := range m.fitting[now] {
		if _, taken := m.partner[old]; !taken {
			m.partner[old] = now
			return true
		}
	}
	for _, old := range m.fitting[now] {
		if asked[old] {
			continue
		}
		asked[old] = true
		if m.place(m.partner[old], asked) {
			m.partner[old] = now
			return true
		}
	}
	return false
}
