package maintainers

import (
	"path"
	"strings"
)

// A Pattern is the value of an F: or X: line. With a trailing slash it matches everything below a
// directory. Without, it matches at its own depth only, unless it plainly names a directory. As in
// get_maintainer.pl, a pattern with a star or a dot in its last part need only match a name's start.
// Two stars match across directories.
type Pattern string

// Match reports whether the pattern covers the file.
func (p Pattern) Match(file string) bool {
	pattern := string(p)
	if !p.startsLike(file) {
		return false
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return matchLiteral(pattern, file)
	}
	if dir, ok := strings.CutSuffix(pattern, "/"); ok {
		return matchParent(dir, file)
	}
	if strings.Contains(pattern, "**") {
		return matchAcrossSlashes(pattern+"*", file)
	}
	ok, _ := path.Match(pattern+"*", file) // a malformed pattern matches nothing
	return ok
}

// startsLike compares up to the first wildcard. That rules out nearly every file within a few letters.
func (p Pattern) startsLike(file string) bool {
	for n := range len(p) {
		switch c := p[n]; {
		case c == '*' || c == '?' || c == '[':
			return true
		case n == len(file) || file[n] != c:
			return false
		}
	}
	return true
}

// matchIn is Match with a tree that tells which patterns name a directory. Any other matches a name's
// start, as "Kconfig" does in "Kconfig.debug".
func (p Pattern) matchIn(tree Tree, file string) bool {
	if !p.startsLike(file) {
		return false
	}
	if p.Match(file) {
		return true
	}
	rest, isStart := strings.CutPrefix(file, string(p))
	return isStart && p != "" && !strings.Contains(rest, "/") && !tree.IsDir(string(p))
}

// depth counts the parts of the pattern. One that starts with a star is the least specific of all.
func (p Pattern) depth() int {
	if strings.HasPrefix(string(p), "*") {
		return -1
	}
	return strings.Count(strings.TrimSuffix(string(p), "/"), "/") + 1
}

func matchLiteral(pattern, file string) bool {
	rest, ok := strings.CutPrefix(file, pattern)
	switch {
	case !ok || pattern == "":
		return false
	case rest == "" || rest[0] == '/' || strings.HasSuffix(pattern, "/"):
		return true
	}
	return strings.Contains(path.Base(pattern), ".") && !strings.Contains(rest, "/")
}

// matchParent reports whether the pattern matches a directory above the file.
func matchParent(pattern, file string) bool {
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if matchAcrossSlashes(pattern, dir) {
			return true
		}
	}
	return false
}

// matchAcrossSlashes lets a star span slashes, by hiding them from path.Match.
func matchAcrossSlashes(pattern, name string) bool {
	hide := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	ok, _ := path.Match(hide(pattern), hide(name))
	return ok
}

func anyMatch(patterns []Pattern, file string) bool {
	for _, p := range patterns {
		if p.Match(file) {
			return true
		}
	}
	return false
}
