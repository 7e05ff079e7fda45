package maintainers

import (
	"path"
	"strings"
)

// A Pattern is the value of an F: or X: line. With a trailing slash it matches everything below a
// directory. Without, it matches at its own depth only, unless it plainly names a directory. As in
// get_maintainer.pl, a pattern with a star or a dot in its last part need only match a name's start.
type Pattern string

// Match reports whether the pattern covers the file.
func (p Pattern) Match(file string) bool {
	pattern := string(p)
	wildcard := strings.IndexAny(pattern, "*?[")
	if wildcard < 0 {
		return matchLiteral(pattern, file)
	}
	if !strings.HasPrefix(file, pattern[:wildcard]) {
		return false
	}
	if dir, ok := strings.CutSuffix(pattern, "/"); ok {
		return matchParent(dir, file)
	}
	ok, _ := path.Match(pattern+"*", file) // a malformed pattern matches nothing
	return ok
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
	// Here a star spans slashes, so they are hidden from path.Match.
	hide := func(name string) string { return strings.ReplaceAll(name, "/", "\x00") }
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if ok, _ := path.Match(hide(pattern), hide(dir)); ok {
			return true
		}
	}
	return false
}

func anyMatch(patterns []Pattern, file string) bool {
	for _, p := range patterns {
		if p.Match(file) {
			return true
		}
	}
	return false
}
