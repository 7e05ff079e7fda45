package kbuild

import (
	"math/rand/v2"
	"strings"
	"testing"

	"kvet/bot/lab"
)

func TestObjectsShareTheirFlags(t *testing.T) {
	t.Parallel()
	const flags = " -nostdinc -I/src/include -O2 -DMODULE"
	a := newCommand("gcc -Wp,-MMD,.a.o.d" + flags + ` -DKBUILD_BASENAME='"a"' -DKBUILD_MODNAME='"m"' -c -o a.o a.c`)
	b := newCommand("gcc -Wp,-MMD,.b.o.d" + flags + ` -DKBUILD_MODFILE='"b"' -DKBUILD_BASENAME='"b"' -c -o b.o b.c`)
	lab.Equal(t, "the flags", a.flags.Value(), flags)
	lab.Equal(t, "they are kept once", a.flags == b.flags, true)
}

func FuzzCommandIsKeptWhole(f *testing.F) {
	words := []string{"gcc", " ", " -nostdinc", " -nostdinc ", " -DKBUILD_", "-c a.c", "'"}
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var line strings.Builder
		for range random.IntN(8) {
			line.WriteString(words[random.IntN(len(words))])
		}
		f.Add(line.String())
	}
	f.Fuzz(func(t *testing.T, line string) {
		u := Unit{command: newCommand(line)}
		lab.Equal(t, "the command", u.Command(), line)
	})
}
