package scan

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"kvet/bot/git"
	"kvet/bot/report"
	"kvet/bot/targets"
)

// Backlogs are those of scans from the command line, which has no store. Each is a file in the build
// cache, named after the commit at which its scan ended and the targets that were built.
type Backlogs struct{ dir, suffix string }

// BacklogsIn returns those that go with a cache and some targets.
func BacklogsIn(s targets.Settings) Backlogs {
	h := sha256.New()
	for _, target := range s.Targets {
		fmt.Fprintln(h, target.Name, target.Flags())
	}
	return Backlogs{filepath.Join(s.Build.Cache, "scans"), fmt.Sprintf("%.8x", h.Sum(nil))}
}

func (b Backlogs) file(end *git.Commit) string {
	return filepath.Join(b.dir, "kvet-"+end.Hash.String()+"-"+b.suffix)
}

// Load returns what was left by the scan that ended at a commit.
func (b Backlogs) Load(end *git.Commit) (report.Backlog, error) {
	var backlog report.Backlog
	data, err := os.ReadFile(b.file(end))
	if errors.Is(err, fs.ErrNotExist) {
		return backlog, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &backlog)
	}
	if err != nil {
		return backlog, fmt.Errorf("the backlog in %s cannot be read; remove it to go on without: %w", b.file(end), err)
	}
	return backlog, nil
}

// Save replaces it.
func (b Backlogs) Save(end *git.Commit, backlog report.Backlog) error {
	if backlog.Empty() {
		return os.RemoveAll(b.file(end))
	}
	data, err := json.Marshal(backlog)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(b.file(end)+".new", data, 0o644); err != nil {
		return err
	}
	return os.Rename(b.file(end)+".new", b.file(end))
}
