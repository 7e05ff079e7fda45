//go:build measure

// Package measure holds the measurements whose figures are in docs/. The Makefile has a target for each.
package measure

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
)

// program is the kvet that is measured.
var program string

// TestMain builds it, and puts it first on PATH.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "kvet-measure")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	program = dir + "/kvet"
	// The same source gives the same program, which can use the summaries of an earlier run.
	build := lab.Command(lab.Project("."), "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-buildvcs=false", "-o", program, "./cmd/kvet")
	if out, err := build.CombinedOutput(); err != nil {
		log.Panicf("%s: %v\n%s", build, err, out)
	}
	if err := os.Setenv("PATH", dir+":"+os.Getenv("PATH")); err != nil {
		log.Panic(err)
	}
	m.Run()
}

var reportOf = lab.JSON[report.Report]

// setting returns an environment variable, or a default.
func setting(name, otherwise string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return otherwise
}

func numberSetting(t *testing.T, name string, otherwise int) int {
	number, err := strconv.Atoi(setting(name, strconv.Itoa(otherwise)))
	lab.Must(t, err)
	return number
}

// kept returns the answer that a file has from an earlier run, or else asks and writes it there.
func kept[T any](t *testing.T, file string, ask func() T) (answer T) {
	if !exists(file) {
		text, err := json.Marshal(ask())
		lab.Must(t, err)
		lab.Write(t, file, string(text))
	}
	lab.Must(t, json.Unmarshal([]byte(lab.Read(t, file)), &answer))
	return answer
}

func fastImport(t *testing.T, dir, script string) {
	cmd := lab.Command(dir, "git", "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(script)
	lab.Output(t, cmd)
}

func data(text string) string { return fmt.Sprintf("data %d\n%s\n", len(text), text) }
