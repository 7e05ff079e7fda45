package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"
)

// A layout says where the parts of a repository are. go-git's own search refuses any repository
// with extensions, which sparse and partial clones have, and cannot follow most alternates.
type layout struct {
	workTree string
	private  string   // holds HEAD
	common   string   // holds refs and config; differs from private in a linked work tree
	objects  []string // its own object directory, then those that it borrows from
}

func findLayout(start string) (layout, error) {
	dir, err := filepath.Abs(start)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return layout{}, err
	}
	for ; ; dir = filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		if link, ok := strings.CutPrefix(readText(dotGit), "gitdir: "); ok {
			dotGit = relativeTo(dir, link)
		}
		if l, ok := layoutAt(dotGit); ok {
			l.workTree = dir
			return l, nil
		}
		if l, ok := layoutAt(dir); ok {
			return l, nil
		}
		if dir == filepath.Dir(dir) {
			return layout{}, fmt.Errorf("%s is not in a git repository; kvet needs a git clone of the Linux kernel", start)
		}
	}
}

func layoutAt(gitDir string) (layout, bool) {
	common := relativeTo(gitDir, readText(filepath.Join(gitDir, "commondir")))
	objects := filepath.Join(common, "objects")
	if _, err := os.Stat(objects); err != nil {
		return layout{}, false
	}
	if readText(filepath.Join(gitDir, "HEAD")) == "" {
		return layout{}, false
	}
	return layout{private: gitDir, common: common, objects: withAlternates(objects)}, true
}

// ErrReftable is wrapped by the error for a name that cannot be looked up, as go-git sees no refs in such
// a repository. Commits can still be named by their hashes.
var ErrReftable = errors.New("its branches and tags are in the reftable format, which kvet cannot read; " +
	"convert it with: git refs migrate --ref-format=files")

// extension returns a setting with which git marks a repository that older programs would misread.
func (l layout) extension(name string) string {
	settings := config.New()
	text := readText(filepath.Join(l.common, "config"))
	// go-git's parser is stricter than git's. What it has read before it gives up still counts.
	_ = config.NewDecoder(strings.NewReader(text)).Decode(settings)
	return settings.Section("extensions").Option(name)
}

// withAlternates returns an object directory, those that it borrows from, and theirs in turn.
func withAlternates(objects string) []string {
	all := []string{objects}
	for n := 0; n < len(all); n++ {
		alternates := readText(filepath.Join(all[n], "info", "alternates"))
		for line := range strings.Lines(alternates) {
			line = strings.TrimSpace(line)
			other := relativeTo(all[n], line)
			if !strings.HasPrefix(line, "#") && !slices.Contains(all, other) {
				all = append(all, other)
			}
		}
	}
	return all
}

// readText returns a small file's content, or "" if there is no such file.
func readText(name string) string {
	data, _ := os.ReadFile(name)
	return strings.TrimSpace(string(data))
}

func relativeTo(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
