package mail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

func (in *Inbox) copyOf(epoch int) string { return filepath.Join(in.Mirror, fmt.Sprint(epoch, ".git")) }

// clone makes the first copy of an epoch with git itself. go-git holds a whole pack's objects in
// memory while it indexes them, which for an epoch of a gigabyte is several.
func (in *Inbox) clone(ctx context.Context, dir string, epoch int) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return runGit(ctx, "", "-c", "http.userAgent="+in.Lore.UserAgent, "-c", "core.deltaBaseCacheLimit=16m",
		"-c", "http.lowSpeedLimit=1", "-c", fmt.Sprint("http.lowSpeedTime=", int(in.Lore.Timeout.Seconds())+1),
		"clone", "-q", "--bare", "--", fmt.Sprint(in.URL, "/", epoch), dir)
}

// maxPacks is how many packs a copy may have. Each fetch adds one, and go-git reads the index of each.
const maxPacks = 20

// repack joins the small packs of a copy once there are many, and leaves the large ones alone.
func repack(ctx context.Context, dir string) error {
	entries, _ := os.ReadDir(filepath.Join(dir, "objects", "pack")) // without a copy there is nothing to do
	packs := slices.DeleteFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != ".pack" })
	if len(packs) <= maxPacks {
		return nil
	}
	return runGit(ctx, dir, "--git-dir=.", "repack", "-q", "-d", "--geometric=2", "--no-write-bitmap-index")
}

func runGit(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GIT_TERMINAL_PROMPT=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("git: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

func openEpoch(dir string) (*git.Repository, error) {
	repo, err := git.Open(filesystem.NewStorage(osfs.New(dir), cache.NewObjectLRU(8*cache.MiByte)), nil)
	if err == nil {
		_, err = repo.ResolveRevision("master")
	}
	return repo, err
}

// sync brings the local copy of an epoch up to date, and returns its newest commit. A copy that a
// crash has damaged is made anew.
func (in *Inbox) sync(ctx context.Context, epoch int) (*git.Repository, plumbing.Hash, error) {
	dir := in.copyOf(epoch)
	repo, err := openEpoch(dir)
	if err != nil {
		if err := in.clone(ctx, dir, epoch); err != nil {
			return nil, plumbing.ZeroHash, err
		}
		repo, err = openEpoch(dir)
		if repo == nil { // an epoch without commits opens with an error too
			return nil, plumbing.ZeroHash, err
		}
	}
	remote := git.NewRemote(repo.Storer, &config.RemoteConfig{Name: "origin", URLs: []string{fmt.Sprint(in.URL, "/", epoch)}})
	err = remote.FetchContext(ctx, &git.FetchOptions{RefSpecs: []config.RefSpec{"+refs/heads/*:refs/heads/*"}, Tags: git.NoTags})
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return repo, plumbing.ZeroHash, nil
	}
	if err != nil && !errors.Is(err, git.NoErrAlreadyUpToDate) {
		return nil, plumbing.ZeroHash, err
	}
	head, err := repo.Reference(plumbing.Master, true)
	if err != nil {
		return nil, plumbing.ZeroHash, err
	}
	return repo, head.Hash(), nil
}
