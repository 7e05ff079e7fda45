package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// A Gate is a gcc that waits before it compiles certain sources. With it, a test decides what is
// running when something else happens. It works in the sandbox, which sees the compiler's directory.
type Gate struct {
	dir string
	t   testing.TB
}

const gateScript = `#!/bin/sh
for source; do :; done
while [ -e "%s/held-${source##*/}" ]; do sleep 0.1; done
exec gcc "$@"
`

// NewGate makes one that holds nothing.
func NewGate(t testing.TB) *Gate {
	g := &Gate{dir: t.TempDir(), t: t}
	script := Write(t, g.dir+"/gated-gcc", fmt.Sprintf(gateScript, g.dir))
	Must(t, os.Chmod(script, 0o755))
	return g
}

// Setting returns the key of [build] that makes it the compiler.
func (g *Gate) Setting() string { return fmt.Sprintf("make = ['CC=%s/gated-gcc']\n", g.dir) }

// Hold stops the compiling of those sources until Open is called.
func (g *Gate) Hold(sources ...string) {
	for _, source := range sources {
		Write(g.t, g.dir+"/held-"+filepath.Base(source), "")
	}
}

// Open lets all sources through.
func (g *Gate) Open() {
	held, _ := filepath.Glob(g.dir + "/held-*") // the pattern is well formed
	for _, name := range held {
		Must(g.t, os.Remove(name))
	}
}
