package kbuild

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// These are as fork.c.in has them.
const (
	twinsName = "twins"
	twinsPath = "/out/" + twinsName + "/"
	forkHere  = "// fork here\n"
)

// A twin is a changed file as a compiler that forks gets it. Both texts have the same size, and the same start, in
// which an #include of forkHere takes the place of an empty line. Every other line is as in its tree.
type twin struct {
	number         int
	earlier, later []byte
	// afterInclude means that other headers are read before the fork. They are most of the compiler's work.
	afterInclude bool
}

// forkFile is the file that both texts include, and endFile the one that only the earlier does, in its last line.
func (t twin) forkFile() string { return twinsPath + strconv.Itoa(t.number) }
func (t twin) endFile() string  { return t.forkFile() + ".end" }

// newTwin reports false if the texts have no place for the fork, or if more lines could change how one ends.
func newTwin(number int, before, after []byte) (twin, bool) {
	at, afterInclude := placeForFork(commonStart(before, after))
	t := twin{number: number, afterInclude: afterInclude}
	if at < 0 || !endsPlainly(before) || !endsPlainly(after) {
		return t, false
	}
	t.earlier = fmt.Appendf(nil, "%s#include %q%s#include %q\n", before[:at], t.forkFile(), before[at:], t.endFile())
	t.later = fmt.Appendf(nil, "%s#include %q%s", after[:at], t.forkFile(), after[at:])
	// clang would map a file into memory, unless it fills its last page.
	page := os.Getpagesize()
	size := (max(len(t.earlier), len(t.later)) + len(padding) + page) / page * page
	t.earlier = padTo(t.earlier, size)
	t.later = padTo(t.later, size)
	return t, true
}

// padding ends each text. A message that quotes it is known not to be about the real file.
const padding = "//" + twinsPath

func padTo(text []byte, size int) []byte {
	return fmt.Appendf(text, "%*s", size-len(text), padding)
}

func endsPlainly(text []byte) bool {
	return bytes.HasSuffix(text, []byte("\n")) && !bytes.HasSuffix(bytes.TrimSpace(text), []byte(`\`))
}

func commonStart(a, b []byte) []byte {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// noCode matches space, a comment, or a directive and its name.
var noCode = regexp.MustCompile(`^(?:\s+|//.*|/\*(?s:.*?)\*/|#[ \t]*(\w*)(?:\\\n|/\*(?s:.*?)\*/|.)*)`)

// placeForFork returns the offset of the last empty line that comes before any code, and that is under no #if but an
// include guard. It returns -1 if there is none.
func placeForFork(text []byte) (at int, afterInclude bool) {
	at = -1
	depth, directives, included := 0, 0, false
	for offset := 0; ; {
		m := noCode.FindSubmatch(text[offset:])
		if m == nil {
			return at, afterInclude
		}
		switch name := string(m[1]); {
		case name == "ifndef" && directives == 0:
		case name == "if", name == "ifdef", name == "ifndef":
			depth++
		case name == "endif":
			depth--
		case name == "include":
			included = true
		}
		directives += min(len(m[1]), 1)
		if empty := bytes.Index(m[0], []byte("\n\n")); empty >= 0 && depth <= 0 && len(bytes.TrimSpace(m[0])) == 0 {
			at, afterInclude = offset+empty+1, included
		}
		offset += len(m[0])
	}
}

// write returns the file that is mounted over the real one.
func (t twin) write(dir string) (later string, err error) {
	name := filepath.Join(dir, strconv.Itoa(t.number))
	return name + ".later", errors.Join(
		os.WriteFile(name, []byte(forkHere), 0o644),
		os.WriteFile(name+".end", nil, 0o644),
		os.WriteFile(name+".earlier", t.earlier, 0o644),
		os.WriteFile(name+".later", t.later, 0o644),
	)
}
