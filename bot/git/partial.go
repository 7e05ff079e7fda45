package git

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/config"
)

// Config returns the repository's git configuration.
func (r *Repo) Config() (*config.Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.store.Config()
}

// CompleteInto lets a partial clone fetch the files that it lacks. Git would put them into the
// repository; kvet keeps them in a repository of its own below parent.
func (r *Repo) CompleteInto(ctx context.Context, parent string) error {
	c, err := r.Config()
	if err != nil {
		return err
	}
	url := ""
	for _, remote := range c.Raw.Section("remote").Subsections {
		if remote.Option("promisor") == "true" {
			url = remote.Option("url")
		}
	}
	if url == "" {
		return nil
	}
	dir := filepath.Join(parent, fmt.Sprintf("kvet-%x", sha256.Sum256([]byte(url)))[:32])
	r.layout.objects = append(r.layout.objects, filepath.Join(dir, "objects"))
	r.store = newStore(r.layout)
	r.fetch = func(missing []Hash) error {
		if err := fetchObjects(ctx, url, dir, missing); err != nil {
			return fmt.Errorf("this is a partial clone, and the files that it lacks cannot be fetched: %w", err)
		}
		return r.store.disk.findPacks()
	}
	return r.store.disk.findPacks()
}

// fetchObjects puts them into the bare repository in dir, which it makes if need be.
func fetchObjects(ctx context.Context, url, dir string, hashes []Hash) error {
	var list strings.Builder
	for _, hash := range hashes {
		fmt.Fprintln(&list, hash)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "-q", "--bare"},
		{"config", "remote.origin.url", url},
		{"-c", "fetch.negotiationAlgorithm=noop", "-c", "gc.auto=0", "fetch", "-q", "--no-tags", "--filter=blob:none", "--stdin", "origin"},
	} {
		cmd := Git(ctx, append([]string{"--git-dir", dir}, args...)...)
		cmd.Stdin = strings.NewReader(list.String())
		if _, err := Output(cmd); err != nil {
			return err
		}
	}
	return nil
}

// complete fetches those of the objects that a partial clone lacks.
func (r *Repo) complete(hashes []Hash) error {
	if r.fetch == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if missing := slices.DeleteFunc(hashes, r.store.has); len(missing) > 0 {
		return r.fetch(missing)
	}
	return nil
}
