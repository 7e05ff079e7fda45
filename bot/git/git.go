package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Git prepares a run of git itself, for the few things that go-git cannot do.
func Git(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	// Without optional locks, git status does not refresh the user's index.
	cmd.Env = append(cmd.Environ(), "GIT_OPTIONAL_LOCKS=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.WaitDelay = time.Second
	return cmd
}

// Output runs git, and returns what it prints without the last newline, or else its complaint.
func Output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		err = fmt.Errorf("git: %s", strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// Settings returns the last value of each key, from all of git's configuration files and those that they include.
func (r *Repo) Settings(ctx context.Context) (map[string]string, error) {
	list, err := Output(r.Git(ctx, "config", "-z", "--list"))
	settings := map[string]string{}
	for entry := range strings.SplitSeq(list, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	return settings, err
}

// Git prepares a run of git in the repository. Like this package, it sees commits as they are, and not
// their replacements. It fetches nothing into a partial clone.
func (r *Repo) Git(ctx context.Context, args ...string) *exec.Cmd {
	dir := cmp.Or(r.WorkTree, r.GitDir())
	cmd := Git(ctx, append([]string{"-C", dir, "--no-replace-objects"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1")
	return cmd
}
