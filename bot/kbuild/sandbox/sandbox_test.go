package sandbox

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
)

var env = []string{"PATH=/usr/bin:/bin"}

func TestLimits(t *testing.T) {
	small := Limits{Time: 5 * time.Minute, Memory: 64 << 20, Processes: 20, Output: 1 << 20}
	brief := small
	brief.Time = time.Second
	roomy := small
	roomy.Memory = 1 << 30
	for want, c := range map[string]struct {
		limits Limits
		script string
	}{
		"ran for more than":     {brief, "setsid sleep 600 & sleep 600"},
		"more than 64 MiB":      {small, `perl -e '$x = "x" x 200e6; sleep 600'`},
		"more than 20 processe": {roomy, "for i in $(seq 40); do sleep 600 & done; wait"},
		"printed more than":     {small, "yes"},
		"results are too large": {small, "mkdir r; truncate -s 1G r/sparse"},
	} {
		box, err := New(t.Context(), small)
		lab.Must(t, err)
		box.Limits = c.limits
		_, err = box.Run(t.Context(), Job{Script: c.script, Env: env, Output: "r", Into: t.TempDir()})
		lab.Fails(t, err, want)
		lab.Equal(t, want, errors.Is(err, ErrLimit), true)
	}
	box, err := New(t.Context(), small)
	lab.Must(t, err)
	result, err := box.Run(t.Context(), Job{Script: "head -c 2000000 /dev/zero >big", Env: env})
	lab.Must(t, err)
	lab.Contains(t, result.Log, "No space left")
}

func TestOnlyPlainFilesComeOut(t *testing.T) {
	confined, err := New(t.Context(), DefaultLimits)
	lab.Must(t, err)
	for _, box := range []*Box{confined, Unconfined(DefaultLimits)} {
		into := t.TempDir()
		result, err := box.Run(t.Context(), Job{
			Script: `mkdir r; cat in/put >r/file; echo "$1" >>r/file; ln -s /etc/passwd r/link; mkfifo r/pipe`, Args: []string{"$HOME"}, Env: env,
			Inputs: []Input{{"in/put", lab.Write(t, t.TempDir()+"/f", "seen ")}}, Output: "r", Into: into,
		})
		lab.Must(t, err)
		entries, err := os.ReadDir(into)
		lab.Must(t, err)
		lab.Equal(t, result.Log, len(entries), 1)
		lab.Equal(t, "file", lab.Read(t, into+"/file"), "seen $HOME\n")
	}
}

func TestAHostNameIsSetWhereThatIsAllowed(t *testing.T) {
	hostname := func() string {
		box, err := New(t.Context(), DefaultLimits)
		lab.Must(t, err)
		result, err := box.Run(t.Context(), Job{Script: "uname -n", Env: env})
		lab.Must(t, err)
		return strings.TrimSpace(result.Log)
	}
	lab.Equal(t, "host name", hostname(), "kvet")

	const asUnderPodman = `#!/bin/sh
case " $* " in *" --hostname "*) echo "bwrap: Can't set hostname to kvet" >&2; exit 1 ;; esac
PATH=/usr/local/bin:/usr/bin exec bwrap "$@"
`
	dir := t.TempDir()
	lab.Must(t, os.Chmod(lab.Write(t, dir+"/bwrap", asUnderPodman), 0o755))
	t.Setenv("PATH", dir)
	machine, err := os.Hostname()
	lab.Must(t, err)
	lab.Equal(t, "host name", hostname(), machine)
}
