package cli_test

import (
	"os"
	"testing"

	"kvet/bot/cli"
	"kvet/bot/lab"
)

// checkout returns a work tree of the toy kernel, and keeps the user's own git settings away.
func checkout(t *testing.T, toy *lab.Repo) string {
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := t.TempDir()
	lab.Run(t, "", "git", "clone", "-q", toy.Dir, dir)
	return dir
}

func TestHookKeepsTheOneThatWasThere(t *testing.T) {
	dir := checkout(t, lab.Toy(t))
	const earlier = "#!/bin/sh\necho earlier \"$1\"\n[ \"$1\" != bad ]\n"
	hook := lab.Write(t, dir+"/.git/hooks/sendemail-validate", earlier)
	lab.Must(t, os.Chmod(hook, 0o755))
	lab.Fails(t, cli.UninstallHook(t.Context(), dir), "not kvet's hook")

	for range 2 {
		_, err := cli.InstallHook(t.Context(), dir, "echo", []string{"--make", "CC=it's; $x"})
		lab.Must(t, err)
	}
	lab.Equal(t, "output", lab.Run(t, dir, hook, "good"), "earlier good\nhook run --make CC=it's; $x -- good")
	output, err := lab.Command(dir, hook, "bad").Output()
	lab.Fails(t, err, "exit status 1")
	lab.Equal(t, "output after a refusal", string(output), "earlier bad\n")

	lab.Must(t, cli.UninstallHook(t.Context(), dir))
	lab.Equal(t, "hook", lab.Read(t, hook), earlier)
}

func TestHookInput(t *testing.T) {
	_, files := toySeries(t)
	_, isPatch, err := cli.HookInput(files[:1])
	lab.Must(t, err)
	lab.Equal(t, "the cover letter is a patch", isPatch, false)

	header := lab.Write(t, t.TempDir()+"/header", "From: a@example.org\nTo: real@example.org\nSubject: x\n\n")
	input, isPatch, err := cli.HookInput([]string{files[1], header})
	lab.Must(t, err)
	lab.Equal(t, "the patch is one", isPatch, true)
	lab.Equal(t, "input", input, cli.Input{Args: files[1:2], Lone: true, Recipients: []string{"real@example.org"}, OnlyRecipients: true})
}
