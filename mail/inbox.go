package mail

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// An Inbox follows one list through the git repositories, or epochs, in which public-inbox keeps it.
// Its cursor is an epoch's number, the last commit read from it, and the time of the newest commit
// that was passed over on the first start.
type Inbox struct {
	Lore   *Lore
	URL    string // of the list, such as https://lore.kernel.org/bpf
	Mirror string // the directory that holds local copies of the epochs
}

// UseForGit makes go-git's requests as polite and as impatient as the client's own.
// go-git keeps its transports in a global, so call this once, before any fetch.
func (l *Lore) UseForGit() {
	for _, scheme := range []string{"http", "https"} {
		client.InstallProtocol(scheme, githttp.NewClient(l.client()))
	}
}

// Wait waits for ctx: an archive can only be polled.
func (in *Inbox) Wait(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Close has nothing to do.
func (in *Inbox) Close() {}

// Fetch implements Source.
func (in *Inbox) Fetch(ctx context.Context, cursor string, backlog bool, deliver func(Delivery) error) error {
	epochs, err := in.epochs(ctx)
	if err != nil {
		return err
	}
	var at inboxCursor
	_, _ = fmt.Sscan(cursor, &at.epoch, &at.commit, &at.horizon) // an empty cursor is the zero one
	if cursor == "" && !backlog {
		at.epoch = epochs[len(epochs)-1]
		repo, tip, err := in.sync(ctx, at.epoch)
		if err != nil {
			return err
		}
		if commit, err := repo.CommitObject(tip); err == nil {
			at.horizon = min(commit.Committer.When.Unix(), time.Now().Unix())
		}
		at.commit = tip.String()
		return deliver(Delivery{Cursor: at.String()})
	}
	for _, epoch := range epochs {
		if epoch < at.epoch {
			continue
		}
		if err := in.readEpoch(ctx, epoch, at, deliver); err != nil {
			return fmt.Errorf("epoch %d of %s: %w", epoch, in.URL, err)
		}
	}
	return nil
}

type inboxCursor struct {
	epoch   int
	commit  string
	horizon int64
}

func (c inboxCursor) String() string { return fmt.Sprintf("%d %s %d", c.epoch, c.commit, c.horizon) }

var epochPath = regexp.MustCompile(`([^/]+)/git/(\d+)\.git$`)

func (in *Inbox) epochs(ctx context.Context) ([]int, error) {
	resp, err := in.Lore.get(ctx, in.URL+"/manifest.js.gz")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var manifest map[string]struct{}
	data, err := readAll(resp.Body)
	if err == nil {
		err = json.Unmarshal(data, &manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest of %s: %w", in.URL, err)
	}
	var epochs []int
	for repo := range manifest {
		if m := epochPath.FindStringSubmatch(repo); m != nil && m[1] == path.Base(in.URL) {
			n, _ := strconv.Atoi(m[2])
			epochs = append(epochs, n)
		}
	}
	if len(epochs) == 0 {
		return nil, fmt.Errorf("the manifest of %s lists no epoch", in.URL)
	}
	slices.Sort(epochs)
	return epochs, nil
}

// clone makes the first copy of an epoch with git itself. go-git holds a whole pack's objects in
// memory while it indexes them, which for an epoch of a gigabyte is several.
func (in *Inbox) clone(ctx context.Context, dir string, epoch int) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "git", "-c", "http.userAgent="+in.Lore.UserAgent, "-c", "core.deltaBaseCacheLimit=16m",
		"-c", "http.lowSpeedLimit=1", "-c", fmt.Sprint("http.lowSpeedTime=", int(in.Lore.Timeout.Seconds())+1),
		"clone", "-q", "--bare", "--", fmt.Sprint(in.URL, "/", epoch), dir)
	cmd.Env = append(cmd.Environ(), "GIT_TERMINAL_PROMPT=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("git clone: %w: %s", err, bytes.TrimSpace(out))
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
	dir := filepath.Join(in.Mirror, fmt.Sprint(epoch, ".git"))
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

func (in *Inbox) readEpoch(ctx context.Context, epoch int, cursor inboxCursor, deliver func(Delivery) error) error {
	repo, tip, err := in.sync(ctx, epoch)
	if err != nil {
		return err
	}
	// Where the cursor's commit is not found, a purge has rewritten the epoch. Then all is delivered
	// again that ever was.
	var fresh, recent []plumbing.Hash
	seen := plumbing.NewHash(cursor.commit)
	at := tip
	for at != seen && !at.IsZero() {
		commit, err := repo.CommitObject(at)
		if err != nil {
			return err
		}
		fresh = append(fresh, at)
		if commit.Committer.When.Unix() > cursor.horizon {
			recent = append(recent, at)
		}
		at = plumbing.ZeroHash
		if len(commit.ParentHashes) > 0 {
			at = commit.ParentHashes[0]
		}
	}
	if at != seen && epoch == cursor.epoch {
		fresh = recent
	}
	for _, hash := range slices.Backward(fresh) {
		d, err := readCommit(repo, hash)
		if err != nil {
			return err
		}
		d.Cursor = inboxCursor{epoch, hash.String(), cursor.horizon}.String()
		if err := deliver(d); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func readCommit(repo *git.Repository, hash plumbing.Hash) (Delivery, error) {
	commit, err := repo.CommitObject(hash)
	if err != nil {
		return Delivery{}, err
	}
	file, err := commit.File("m")
	switch {
	case errors.Is(err, object.ErrFileNotFound): // the commit removes a message
		return Delivery{}, nil
	case err != nil:
		return Delivery{}, err
	case file.Size > MaxMessageSize:
		return Delivery{Refused: fmt.Sprintf("the message in commit %s is larger than %d MiB", hash, MaxMessageSize>>20)}, nil
	}
	r, err := file.Reader()
	if err != nil {
		return Delivery{}, err
	}
	defer r.Close()
	raw, err := io.ReadAll(r)
	return Delivery{Raw: raw}, err
}
