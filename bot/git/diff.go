package git

import "path"

// A Change is a file that differs between two trees.
type Change struct {
	Path     string
	Old, New Content
}

// Diff returns the files that differ from t to other. It does not look into equal directories.
func (t Tree) Diff(other Tree) []Change {
	return other.Repo.diff(nil, "", t.Lookup("."), other.Lookup("."))
}

func (r *Repo) diff(changes []Change, name string, from, to Content) []Change {
	if from == to {
		return changes
	}
	asFile := func(c Content) Content {
		if c.Mode.IsFile() {
			return c
		}
		return Content{}
	}
	if from.Mode.IsFile() || to.Mode.IsFile() {
		changes = append(changes, Change{name, asFile(from), asFile(to)})
	}
	// Both lists are sorted, so each step takes the lowest name from one of them, or from both.
	left, right := r.entries(from), r.entries(to)
	for len(left) > 0 || len(right) > 0 {
		member := lowestName(left, right)
		var before, after Content
		before, left = takeNamed(left, member)
		after, right = takeNamed(right, member)
		if before != after {
			changes = r.diff(changes, path.Join(name, member), before, after)
		}
	}
	return changes
}

func lowestName(a, b []Entry) string {
	switch {
	case len(a) == 0:
		return b[0].Name
	case len(b) == 0:
		return a[0].Name
	}
	return min(a[0].Name, b[0].Name)
}

// takeNamed removes the first entry if it has that name.
func takeNamed(entries []Entry, name string) (Content, []Entry) {
	if len(entries) == 0 || entries[0].Name != name {
		return Content{}, entries
	}
	return entries[0].Content, entries[1:]
}
