package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"kvet/bot/review/repo"
)

// A mirror is a bare repository of the bot's own that borrows the objects of the configured tree, so
// that the tree is never written. Fetching is left to git: go-git can neither negotiate against
// borrowed objects nor take the thin packs that keep a day of linux-next small.
type mirror struct {
	dir     string
	silence time.Duration
}

func (s *Service) mirror(ctx context.Context, name string) (*mirror, error) {
	m := &mirror{filepath.Join(s.config.State, name), s.config.NetworkTimeout.Duration}
	r, err := repo.Open(s.config.Tree)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	alternates := filepath.Join(m.dir, "objects", "info", "alternates")
	if _, err := os.Stat(alternates); err == nil {
		return m, nil
	}
	if _, err := m.git(ctx, "init", "-q", "--bare", m.dir); err != nil {
		return nil, err
	}
	return m, os.WriteFile(alternates, []byte(filepath.Join(r.GitDir(), "objects")+"\n"), 0o644)
}

func (m *mirror) git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	cmd := repo.Git(ctx, args...)
	cmd.Env = append(cmd.Env, "GIT_DIR="+m.dir, "GIT_TERMINAL_PROMPT=0",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", fmt.Sprint("GIT_HTTP_LOW_SPEED_TIME=", int(m.silence.Seconds())+1))
	return repo.Output(cmd)
}

// fetch brings in one ref, whether or not it was forced, and returns its commit. A ref named after the
// commit keeps it when the remote's ref moves on.
func (m *mirror) fetch(ctx context.Context, url, ref string, settings ...string) (string, error) {
	incoming := fmt.Sprint("refs/incoming/", os.Getpid(), "-", time.Now().UnixNano())
	args := append(settings, "-c", "gc.autoDetach=false", "fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", url, "+"+ref+":"+incoming)
	if _, err := m.git(ctx, args...); err != nil {
		return "", err
	}
	commit, err := m.git(ctx, "rev-parse", "--verify", incoming+"^{commit}")
	if err == nil {
		_, err = m.git(ctx, "update-ref", "refs/kept/"+commit, commit)
	}
	_, cleanErr := m.git(ctx, "update-ref", "-d", incoming)
	return commit, errors.Join(err, cleanErr, m.forgetOld(ctx))
}

// forgetOld lets git collect all but the newest states.
func (m *mirror) forgetOld(ctx context.Context) error {
	const kept = 60
	list, err := m.git(ctx, "for-each-ref", "--sort=-committerdate", "--format=%(refname)", "refs/kept")
	refs := strings.Fields(list)
	for _, ref := range refs[min(len(refs), kept):] {
		if _, err := m.git(ctx, "update-ref", "-d", ref); err != nil {
			return err
		}
	}
	return err
}
