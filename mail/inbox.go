package mail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

// An Inbox follows one list through the git repositories, or epochs, in which public-inbox keeps it.
// Its cursor is an epoch's number, the last commit read from it, and the time of the newest commit
// that was passed over on the first start.
type Inbox struct {
	Lore   *Lore
	URL    string // of the list, such as https://lore.kernel.org/bpf
	Mirror string // the directory that holds local copies of the epochs

	// read is the manifest as of which all was delivered, up to readTo.
	read   *manifest
	readTo string
	// quietPolls counts the polls since the epochs were last fetched.
	quietPolls int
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

// maxQuietPolls bounds the delay if a manifest lags behind its epochs, or a cache takes two changes
// within a second for one.
const maxQuietPolls = 10

// Fetch implements Source. While the list is quiet, that costs one conditional request.
func (in *Inbox) Fetch(ctx context.Context, cursor string, backlog bool, deliver func(Delivery) error) error {
	if cursor != in.readTo || in.quietPolls >= maxQuietPolls {
		in.read = nil
	}
	current, err := in.fetchManifest(ctx, in.read)
	if err != nil {
		return err
	}
	if in.read != nil && maps.Equal(current.fingerprints, in.read.fingerprints) {
		in.read = current
		in.quietPolls++
		return nil
	}
	in.read = nil
	in.readTo = cursor
	in.quietPolls = 0
	err = in.readEpochs(ctx, current.epochs(), cursor, backlog, func(d Delivery) error {
		in.readTo = d.Cursor
		return deliver(d)
	})
	if err != nil {
		return err
	}
	in.read = current
	return nil
}

func (in *Inbox) readEpochs(ctx context.Context, epochs []int, cursor string, backlog bool, deliver func(Delivery) error) error {
	if cursor == "" && len(epochs) == 0 {
		// The list is empty, so all that ever comes is new.
		return deliver(Delivery{Cursor: inboxCursor{commit: plumbing.ZeroHash.String()}.String()})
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
		if err := repack(ctx, in.copyOf(epoch)); err != nil {
			return fmt.Errorf("repacking %s: %w", in.copyOf(epoch), err)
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
