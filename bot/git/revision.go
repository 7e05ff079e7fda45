package git

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

var (
	upstreamOf = regexp.MustCompile(`(?i)^(.*)@\{u(?:pstream)?\}(.*)$`)
	shortHash  = regexp.MustCompile(`^[0-9a-fA-F]{4,39}$`)
)

// Resolve finds the commit that a revision such as v6.12, HEAD~2 or a hash names.
func (r *Repo) Resolve(revision string) (*Commit, error) {
	if m := upstreamOf.FindStringSubmatch(revision); m != nil {
		branch := cmp.Or(strings.TrimPrefix(m[1], "HEAD"), r.Branch())
		if name := r.Upstream(branch); name != "" {
			revision = name + m[2]
		}
	}
	r.mu.Lock()
	hashes, err := r.candidates(revision)
	r.mu.Unlock()
	switch {
	case err != nil:
		return nil, err
	case len(hashes) > 1:
		return nil, fmt.Errorf("%q names %d commits; give more digits", revision, len(hashes))
	case len(hashes) == 0 && strings.HasPrefix(r.layout.extension("refStorage"), "reftable"):
		return nil, fmt.Errorf("cannot find %q in %s: %w", revision, r.GitDir(), ErrReftable)
	case len(hashes) == 0 || strings.Contains(revision, "@{"): // go-git parses @{...} and then ignores it
		return nil, fmt.Errorf("%w %q", ErrNoCommit, revision)
	}
	return r.Commit(hashes[0])
}

// candidates gives go-git only whole hashes. It would prefer a short hash of any length to a ref, and in
// a kernel's history some commit's hash starts with "b4" or "face".
func (r *Repo) candidates(revision string) ([]Hash, error) {
	name, steps := revision, ""
	if at := strings.IndexAny(revision, "~^"); at >= 0 {
		name, steps = revision[:at], revision[at:]
	}
	objects, err := r.named(name)
	if err != nil {
		return nil, err
	}
	resolver := gogit.Repository{Storer: r.store}
	var commits []Hash
	for _, object := range objects {
		hash, err := resolver.ResolveRevision(plumbing.Revision(object.String() + steps))
		if err == nil {
			commits = append(commits, *hash)
			continue
		}
		// go-git says the same of a damaged pack as of an object that is no commit.
		_, _, err = r.store.find(object, nil)
		if err != nil && !errors.Is(err, plumbing.ErrObjectNotFound) {
			return nil, err
		}
	}
	return commits, nil
}

func (r *Repo) named(name string) ([]Hash, error) {
	if plumbing.IsHash(name) {
		return []Hash{plumbing.NewHash(name)}, nil
	}
	if name == "@" {
		name = "HEAD"
	}
	for _, rule := range plumbing.RefRevParseRules {
		full := plumbing.ReferenceName(fmt.Sprintf(rule, name))
		ref, err := storer.ResolveReference(r.store, full)
		if err == nil && !ref.Hash().IsZero() && filepath.IsLocal(name) {
			return []Hash{ref.Hash()}, nil
		}
	}
	if !shortHash.MatchString(name) {
		return nil, nil
	}
	return r.store.disk.startingWith(strings.ToLower(name))
}

// Upstream returns the name of the branch that a branch tracks, or "".
func (r *Repo) Upstream(branch string) string {
	settings, err := r.Config()
	if err != nil {
		return ""
	}
	tracked := settings.Branches[branch]
	switch {
	case tracked == nil || tracked.Merge == "":
		return ""
	case tracked.Remote == ".":
		return tracked.Merge.Short()
	}
	return tracked.Remote + "/" + tracked.Merge.Short()
}

// Branch returns the name of the current branch, or "" if HEAD is detached.
func (r *Repo) Branch() string {
	name, onBranch := strings.CutPrefix(readText(filepath.Join(r.layout.private, "HEAD")), "ref: refs/heads/")
	if !onBranch {
		return ""
	}
	return name
}

// Refs returns the full names of all branches and tags, sorted.
func (r *Repo) Refs() ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	refs, err := r.store.IterReferences()
	if err != nil {
		return nil, err
	}
	var names []string
	err = refs.ForEach(func(ref *plumbing.Reference) error {
		names = append(names, ref.Name().String())
		return nil
	})
	slices.Sort(names)
	return names, err
}
