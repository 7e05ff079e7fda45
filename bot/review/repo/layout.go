package repo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A layout says where the parts of a repository are. go-git's own search refuses any repository
// with extensions, which sparse and partial clones have, and cannot follow most alternates.
type layout struct {
	workTree string
	private  string   // holds HEAD
	common   string   // holds refs and config; differs from private in a linked work tree
	objects  []string // its own object folder, then those that it borrows from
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
	l := layout{private: gitDir, common: relativeTo(gitDir, readText(filepath.Join(gitDir, "commondir")))}
	l.objects = []string{filepath.Join(l.common, "objects")}
	if _, err := os.Stat(l.objects[0]); err != nil || readText(filepath.Join(gitDir, "HEAD")) == "" {
		return l, false
	}
	for n := 0; n < len(l.objects); n++ {
		for line := range strings.Lines(readText(filepath.Join(l.objects[n], "info", "alternates"))) {
			line = strings.TrimSpace(line)
			if other := relativeTo(l.objects[n], line); !strings.HasPrefix(line, "#") && !slices.Contains(l.objects, other) {
				l.objects = append(l.objects, other)
			}
		}
	}
	return l, true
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
