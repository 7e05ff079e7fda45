package csource

import (
	"slices"
	"strings"

	"kvet/bot/git/linediff"
)

// A Change is how two versions of a header differ.
type Change struct {
	// Old and New are the items that differ, or that have changed places.
	Old, New []Item
}

// Changed compares two versions of a header.
func Changed(before, after []byte) Change {
	old := Items(before)
	now := Items(after)
	var c Change
	for _, h := range linediff.Hunks(spellings(before, old), spellings(after, now)) {
		c.Old = append(c.Old, old[h.Old.Start:h.Old.End]...)
		c.New = append(c.New, now[h.New.Start:h.New.End]...)
	}
	return c
}

// Items returns those of both versions.
func (c Change) Items() []Item { return slices.Concat(c.Old, c.New) }

// Lost returns the names that only the old items define.
func (c Change) Lost() []string {
	kept := Change{New: c.New}.Names()
	return slices.DeleteFunc(c.Names(), func(name string) bool { return slices.Contains(kept, name) })
}

// Names returns all that the items define.
func (c Change) Names() []string {
	var names []string
	for _, it := range c.Items() {
		names = append(names, it.Names...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Spelled returns the names that code which the change breaks is likeliest to spell out. For a type that
// stays, those are its members that have gone or changed.
func (c Change) Spelled() []string {
	var names []string
	kept := map[string]bool{}
	for _, old := range c.Old {
		n := slices.IndexFunc(c.New, old.isSameType)
		if n < 0 {
			names = append(names, old.Names...)
			continue
		}
		kept[old.Names[0]] = true
		names = append(names, old.membersNotIn(c.New[n])...)
	}
	for _, it := range c.New {
		if len(it.Names) > 0 && !kept[it.Names[0]] {
			names = append(names, it.Names...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isSameType reports whether both define one struct, union or enum, under the same conditions.
func (it Item) isSameType(other Item) bool {
	open := slices.Index(it.Tokens, "{")
	if it.Kind != Declaration || len(it.Names) == 0 || open <= it.body || it.Tokens[open-1] == ")" {
		return false
	}
	return len(other.Names) > 0 && other.Names[0] == it.Names[0] && slices.Equal(it.Tokens[:open], other.Tokens[:min(open, len(other.Tokens))])
}

func (it Item) isEnum() bool { return slices.Contains(it.Body()[:min(2, len(it.Body()))], "enum") }

// membersNotIn returns the names of those that another version of the type lacks, or declares in another way.
func (it Item) membersNotIn(other Item) []string {
	var names []string
	still := other.members()
	for _, member := range it.members() {
		if !slices.ContainsFunc(still, func(each []string) bool { return slices.Equal(member, each) }) {
			names = append(names, declared(append(slices.Clone(member), ";"))...)
		}
	}
	return names
}

// members returns the tokens of each member of a type, nested ones included. The width of a bit field ends a name
// as a value does.
func (it Item) members() [][]string {
	ends := []string{";", "{", "}"}
	if it.isEnum() {
		ends = append(ends, ",")
	}
	all := [][]string{nil}
	for _, t := range it.Body() {
		if slices.Contains(ends, t) {
			all = append(all, nil)
			continue
		}
		all[len(all)-1] = append(all[len(all)-1], strings.Replace(t, ":", "=", 1))
	}
	return all
}

// NewWords returns the identifiers that only the new items have. An includer may have a macro of such a name.
func (c Change) NewWords() []string {
	seen := map[string]bool{}
	var words []string
	for n, it := range c.Items() {
		for _, t := range it.Body() {
			if n >= len(c.Old) && !seen[t] && isName(t) && !it.hasParameter(t) {
				words = append(words, t)
			}
			seen[t] = true
		}
	}
	return words
}

// ReachesEveryIncluder reports whether a source can be affected without using any of the names.
func (c Change) ReachesEveryIncluder() bool {
	return slices.ContainsFunc(c.Items(), func(it Item) bool {
		return it.Kind == Expansion || it.Kind == Definition || len(it.Names) == 0
	})
}

// Declares reports whether an item is C that is no macro.
func (c Change) Declares() bool {
	return slices.ContainsFunc(c.Items(), func(it Item) bool { return it.Kind == Declaration })
}

// spellings writes each item on one line, after its conditions. Comments and the amount of space do not
// show. Whether there is space does, as "#define F(x)" is not "#define F (x)".
func spellings(src []byte, items []Item) []string {
	var lines []string
	for _, it := range items {
		var line strings.Builder
		line.WriteString(strings.Join(it.Tokens[:it.body], " ") + ":")
		l := lexer{src: src[:it.end], at: it.start}
		end := it.start
		for t := l.next(); t.kind != 0; t = l.next() {
			if t.kind == newline {
				continue
			}
			if t.start > end {
				line.WriteByte(' ')
			}
			line.Write(src[t.start:t.end])
			end = t.end
		}
		lines = append(lines, strings.ReplaceAll(line.String(), "\n", "")+"\n")
	}
	return lines
}
