package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kvet/bot/git"
	"kvet/bot/report"
	"kvet/mail"
)

const (
	hookMark = "# Installed by kvet hook install."
	// keptSuffix names the hook that was there before. It still runs, first.
	keptSuffix = ".before-kvet"
)

func hookPath(ctx context.Context, dir string) (string, error) {
	hooks, err := git.Output(git.Git(ctx, "-C", dir, "rev-parse", "--path-format=absolute", "--git-path", "hooks"))
	return filepath.Join(hooks, "sendemail-validate"), err
}

// occupied is true for a dangling link too.
func occupied(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func ownHook(name string) bool {
	text, _ := os.ReadFile(name) // no hook is not ours either
	return strings.Contains(string(text), hookMark)
}

// InstallHook makes git send-email run kvet on each patch. It returns what it did, in words.
func InstallHook(ctx context.Context, dir string, kvet string, arguments []string) (string, error) {
	name, err := hookPath(ctx, dir)
	if err != nil {
		return "", err
	}
	done := "installed " + name
	if occupied(name) && !ownHook(name) {
		if occupied(name + keptSuffix) {
			return "", fmt.Errorf("both %s and %s exist; move one of them away", name, name+keptSuffix)
		}
		if err := os.Rename(name, name+keptSuffix); err != nil {
			return "", err
		}
		done += "; the hook that was there is kept as " + filepath.Base(name+keptSuffix) + ", and runs first"
	}
	command := report.ShellWords(append([]string{kvet, "hook", "run"}, arguments...))
	script := fmt.Sprintf(`#!/bin/sh
%s
if [ -x "$0%s" ]; then "$0%[2]s" "$@" || exit; fi
exec %s -- "$@"
`, hookMark, keptSuffix, strings.Join(command, " "))
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	return done, os.WriteFile(name, []byte(script), 0o755)
}

// UninstallHook puts back the hook that was there before.
func UninstallHook(ctx context.Context, dir string) error {
	name, err := hookPath(ctx, dir)
	if err != nil {
		return err
	}
	if !ownHook(name) {
		return fmt.Errorf("%s is not kvet's hook", name)
	}
	if err := os.Rename(name+keptSuffix, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Remove(name)
}

// HookInput turns the hook's arguments into what to check. It reports false for a cover letter.
// Only git 2.41 and later pass the real recipients, in a second file; those in the patch may be a part.
func HookInput(args []string) (in Input, isPatch bool, err error) {
	messages, err := mail.ReadPath(args[0])
	if err != nil || !messages[0].IsPatch {
		return in, false, err
	}
	in = Input{Args: args[:1], Lone: true, OnlyRecipients: true}
	if len(args) > 1 {
		header, err := mail.ReadPath(args[1])
		if err != nil {
			return in, false, err
		}
		in.Recipients = header[0].Recipients()
	}
	return in, true, nil
}
