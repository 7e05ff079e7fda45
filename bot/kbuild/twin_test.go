package kbuild

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/lab"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

func TestPlaceForFork(t *testing.T) {
	// The place is at the sign @.
	for _, marked := range []string{
		"#include <a.h>\n\n#include <b.h>\n@\nint a;\n\n#include <c.h>\n\n",
		"/* A\n\n b */\n@\n#include <a.h>\nint a;\n",
		"#ifndef A_H\n#define A_H\n\n#include <a.h>\n@\nstruct a;\n",
		"#include <a.h>\n@\n#ifndef B\n\n#include <b.h>\n\nint b;\n",
		"#ifdef A\n\n#endif\n@\n",
		"// A\n@\n#define A \\\n\nint a;\n",
		"#include <a.h>\n@\n#define A /* a\n\n */ 1\n",
		"int a;\n\n",
	} {
		at, _ := placeForFork([]byte(strings.Replace(marked, "@", "", 1)))
		lab.Equal(t, marked, at, strings.Index(marked, "@"))
	}
}

// checkTwin holds that each text is its file with only the promised additions.
func checkTwin(t lab.T, before, after []byte) {
	pair, possible := newTwin(7, before, after)
	if !possible {
		return
	}
	lab.Equal(t, "the sizes", len(pair.earlier), len(pair.later))
	lab.Equal(t, "bytes in the last page", len(pair.later)%os.Getpagesize(), 0)
	include := fmt.Sprintf("#include %q", pair.forkFile())
	at, _ := placeForFork(commonStart(before, after))
	lab.Equal(t, "the line is empty", string(before[at-1:at+1]), "\n\n")
	lab.Equal(t, "the same up to the fork", len(commonStart(pair.earlier, pair.later)) > at+len(include), true)
	original := func(text []byte) string {
		text = bytes.TrimRight(bytes.TrimSuffix(text, []byte(padding)), " ")
		return string(text[:at]) + strings.TrimPrefix(string(text[at:]), include)
	}
	lab.Equal(t, "the later text", original(pair.later), string(after))
	lab.Equal(t, "the earlier text", original(pair.earlier), fmt.Sprintf("%s#include %q\n", before, pair.endFile()))
}

func TestTwinsKeepEveryLine(t *testing.T) {
	pieces := []string{"\n", "\n", "\r\n", "#include <a.h>\n", "#if A\n", "#ifndef A\n", "#endif\n", "/*", "*/", "//", "\\\n", "int a;\n", " "}
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(some []string) string { return strings.Join(some, "") })
	rapid.Check(t, func(t *rapid.T) {
		start := text.Draw(t, "start")
		checkTwin(t, []byte(start+text.Draw(t, "before")), []byte(start+text.Draw(t, "after")))
	})
}

func FuzzTwin(f *testing.F) {
	f.Add([]byte("#include <a.h>\n\nint a;\n"), []byte("#include <a.h>\n\nlong a;\n"))
	f.Fuzz(func(t *testing.T, before, after []byte) { checkTwin(t, before, after) })
}
