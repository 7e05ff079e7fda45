package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"kvet/bot/git"
)

// A fetcher keeps this machine's mirrors of other trees.
type fetcher struct {
	env *env
	// openingMirror keeps two goroutines from creating the same one.
	openingMirror sync.Mutex
	// fetching lets one kept tree be fetched at a time, so that none downloads what another is bringing.
	fetching *semaphore.Weighted
	// lastVainSearch is when all trees were last fetched for a base that none of them had.
	lastVainSearch time.Time
}

// A mirror is a bare repository of the bot's own that borrows the objects of the configured tree, so
// that the tree is never written. Fetching is left to git: go-git can neither negotiate against
// borrowed objects nor take the thin packs that keep a day of linux-next small.
type mirror struct {
	dir     string
	timeout time.Duration // how long a server may stay silent
}

// openMirror returns the mirror of that name in the state directory, and creates it if need be.
func (f *fetcher) openMirror(ctx context.Context, name string) (*mirror, error) {
	f.openingMirror.Lock()
	defer f.openingMirror.Unlock()
	m := &mirror{dir: filepath.Join(f.env.config.State, name), timeout: f.env.config.NetworkTimeout.Duration}
	r, err := git.Open(f.env.config.Clone)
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
	borrowed := filepath.Join(r.GitDir(), "objects")
	if err := os.WriteFile(alternates, []byte(borrowed+"\n"), 0o644); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *mirror) git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	cmd := git.Git(ctx, args...)
	cmd.Env = append(cmd.Env, "GIT_DIR="+m.dir, "GIT_TERMINAL_PROMPT=0",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", fmt.Sprint("GIT_HTTP_LOW_SPEED_TIME=", int(m.timeout.Seconds())+1))
	return git.Output(cmd)
}

// fetch brings in one ref, whether or not it was forced, and returns its commit. A ref named after the
// commit keeps it when the remote's ref moves on.
func (m *mirror) fetch(ctx context.Context, url, ref string, gitFlags ...string) (string, error) {
	incoming := fmt.Sprintf("refs/incoming/%d-%d", os.Getpid(), time.Now().UnixNano())
	if err := m.fetchInto(ctx, url, ref, incoming, gitFlags...); err != nil {
		return "", err
	}
	commit, keepErr := m.keep(ctx, incoming)
	// Clean up even if the ref led to no commit.
	_, deleteErr := m.git(ctx, "update-ref", "-d", incoming)
	forgetErr := m.forgetOld(ctx)
	return commit, errors.Join(keepErr, deleteErr, forgetErr)
}

// fetchInto makes a ref of the mirror equal to one of the remote.
func (m *mirror) fetchInto(ctx context.Context, url, theirs, ours string, gitFlags ...string) error {
	args := append(gitFlags, "-c", "gc.autoDetach=false",
		"fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", url, "+"+theirs+":"+ours)
	_, err := m.git(ctx, args...)
	return err
}

// has reports whether the commit is in the mirror, or in the clone that it borrows from.
func (m *mirror) has(ctx context.Context, commit string) bool {
	_, err := m.git(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// keep gives the ref's commit a ref of its own, and returns the commit.
func (m *mirror) keep(ctx context.Context, ref string) (string, error) {
	commit, err := m.git(ctx, "rev-parse", "--verify", ref+"^{commit}")
	if err != nil {
		return "", err
	}
	_, err = m.git(ctx, "update-ref", "refs/kept/"+commit, commit)
	return commit, err
}

// pin keeps commits however old they get, until the next call for the same owner leaves them out.
func (m *mirror) pin(ctx context.Context, owner string, commits []string) error {
	dir := fmt.Sprintf("refs/pinned/%x/", owner) // not every name is fit for a ref
	list, err := m.git(ctx, "for-each-ref", "--format=%(objectname)", dir)
	if err != nil {
		return err
	}
	pinned := strings.Fields(list)
	for _, commit := range commits {
		if slices.Contains(pinned, commit) {
			continue
		}
		if _, err := m.git(ctx, "update-ref", dir+commit, commit); err != nil {
			return err
		}
	}
	for _, commit := range pinned {
		if slices.Contains(commits, commit) {
			continue
		}
		if _, err := m.git(ctx, "update-ref", "-d", dir+commit); err != nil {
			return err
		}
	}
	return nil
}

// forgetOld lets git collect all but the newest commits that were kept.
func (m *mirror) forgetOld(ctx context.Context) error {
	const maxKept = 60
	list, err := m.git(ctx, "for-each-ref", "--sort=-committerdate", "--format=%(refname)", "refs/kept")
	if err != nil {
		return err
	}
	refs := strings.Fields(list)
	if len(refs) <= maxKept {
		return nil
	}
	for _, ref := range refs[maxKept:] {
		if _, err := m.git(ctx, "update-ref", "-d", ref); err != nil {
			return err
		}
	}
	return nil
}
