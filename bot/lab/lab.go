// Package lab gives tests real things to work on: Debian's kernel, git, and mail servers on loopback.
// Nothing but tests may import it.
package lab

import (
	"bytes"
	"encoding/json"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// Author is who makes the tests' commits.
const Author = "Patch Author <author@example.org>"

// Env keeps the user's own git settings away from the tests.
var Env = []string{
	"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=Patch Author", "GIT_AUTHOR_EMAIL=author@example.org",
	"GIT_COMMITTER_NAME=Patch Author", "GIT_COMMITTER_EMAIL=author@example.org",
}

// T is the part of testing.TB that property tests have too.
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Must fails the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Command prepares a program to run in a directory.
func Command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), Env...)
	return cmd
}

// Output runs a command that must succeed, and returns what it prints.
func Output(t T, cmd *exec.Cmd) string {
	t.Helper()
	var log bytes.Buffer
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &log)
	}
	return string(out)
}

// Run is Output for a plain command, without the final newline.
func Run(t T, dir string, argv ...string) string {
	t.Helper()
	return strings.TrimSuffix(Output(t, Command(dir, argv...)), "\n")
}

// An Outcome is what a program that may fail has printed, and its exit status.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

// Finish runs a command that need only start.
func Finish(t T, cmd *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%v", err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Kvet runs the kvet that the caller's TestMain has put on PATH.
func Kvet(t T, dir string, args ...string) Outcome {
	t.Helper()
	return Finish(t, Command(dir, append([]string{"kvet"}, args...)...))
}

// JSON decodes what a program has printed.
func JSON[V any](t T, o Outcome) *V {
	t.Helper()
	var v V
	if err := json.Unmarshal([]byte(o.Stdout), &v); err != nil {
		t.Fatalf("exit status %d and no JSON: %v\n%s", o.Status, err, o.Stderr)
	}
	return &v
}

// Write creates a file and the directories above it, and returns its name.
func Write(t T, name, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	Must(t, os.WriteFile(name, []byte(content), 0o644))
	return name
}

// Read returns a file's content.
func Read(t T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	Must(t, err)
	return string(data)
}

// Project returns the path of a file of this project.
func Project(name string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", name)
}

var kernel = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command(Project("testdata/kernel.sh"))
	cmd.Stderr = os.Stderr
	return cmd.Output()
})

// Kernel returns a git work tree of Debian's newest kernel source, which no test may change.
func Kernel(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real kernel")
	}
	dir, err := kernel()
	Must(t, err)
	return strings.TrimSpace(string(dir))
}

// Dir returns a directory beside the kernel that outlives the test.
func Dir(t testing.TB, name string) string { return filepath.Join(filepath.Dir(Kernel(t)), name) }

// Cache returns a kvet cache that all tests share, so that the kernel is prepared once.
func Cache(t testing.TB) string { return Dir(t, "cache") }

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer l.Close()
	return l.Addr().String()
}

// Eventually waits for a condition, for far longer than it should take.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Contains checks that the text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

// Equal checks that two values are deeply equal. An empty slice is not a nil one.
func Equal[V any](t T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// Fails checks that there is an error, and that it says each of the parts.
func Fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error; want one with %q", parts)
		return
	}
	Contains(t, err.Error(), parts...)
}

// SeededMain runs a package's tests with a fixed seed for its property tests, unless -rapid.seed gives another.
func SeededMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the caller has imported rapid
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}
