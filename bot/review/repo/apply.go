package repo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Apply returns the tree that git am would make of t and one patch: offsets yes, fuzz no.
func (t Tree) Apply(diffs []*gitdiff.File) (Tree, error) {
	a := application{tree: t, written: map[string]Content{}, removed: map[string]bool{}, room: mostWritten}
	for _, d := range diffs {
		if d.IsDelete || d.IsRename {
			a.removed[d.OldName] = true
		}
	}
	for _, d := range diffs {
		if err := a.file(d); err != nil {
			return Tree{}, cmp.Or(t.Repo.Err(), fmt.Errorf("%s: %w", cmp.Or(d.OldName, d.NewName), err))
		}
	}
	for name := range a.removed {
		if _, replaced := a.written[name]; !replaced {
			a.written[name] = Content{}
		}
	}
	for name, c := range a.written {
		if err := a.checkRoom(name); c.Exists() && err != nil {
			return Tree{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	return t.With(a.written), t.Repo.Err()
}

type application struct {
	tree    Tree
	written map[string]Content
	removed map[string]bool
	room    int
}

func (a *application) current(name string) Content {
	if c, ok := a.written[name]; ok {
		return c
	}
	return a.tree.Lookup(name)
}

func (a *application) file(d *gitdiff.File) error {
	for _, name := range []string{d.OldName, d.NewName} {
		if name != "" && slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return !validName(part) }) {
			return errors.New("the path leaves the tree or enters .git")
		}
	}
	moves := d.IsRename || d.IsCopy
	var old Content
	switch {
	case moves: // these read the file as it was before the whole patch, so that two can swap names
		old = a.tree.Lookup(d.OldName)
	case !d.IsNew:
		old = a.current(d.OldName)
	}
	if !d.IsNew && !old.Mode.IsFile() {
		return errors.New("there is no such file")
	}
	if (d.IsNew || moves) && a.current(d.NewName).Mode.IsFile() && !a.removed[d.NewName] {
		return fmt.Errorf("%s exists already", d.NewName)
	}
	data, err := a.content(d, old)
	switch a.room -= len(data); {
	case err != nil:
		return err
	case a.room < 0:
		return errTooLarge
	case d.IsDelete && len(data) > 0:
		return errors.New("the file holds more than the patch deletes")
	case d.IsDelete:
		a.written[d.OldName] = Content{}
		return nil
	}
	mode := cmp.Or(filemode.FileMode(d.NewMode), old.Mode, filemode.Regular)
	switch {
	case mode == filemode.Symlink:
	case mode&^0o777 != 0o100000:
		return fmt.Errorf("mode %o is not that of a file or link", uint32(mode))
	case mode&0o100 != 0:
		mode = filemode.Executable
	default:
		mode = filemode.Regular
	}
	a.written[d.NewName] = a.tree.Repo.NewFile(mode, data)
	return nil
}

// checkRoom makes sure that a file can be at name: not through a link or file, nor over a folder.
func (a *application) checkRoom(name string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if c := a.current(dir); c.Exists() && !c.IsDir() {
			return fmt.Errorf("the path passes through %s, which is a link or a file", dir)
		}
	}
	for f := range a.tree.Files(name, nil) {
		if a.current(f.Path).Exists() {
			return errors.New("a folder of that name exists")
		}
	}
	return nil
}

func (a *application) content(d *gitdiff.File, old Content) ([]byte, error) {
	data := a.tree.Repo.Blob(old)
	switch {
	case !d.IsBinary:
		return applyHunks(data, d.TextFragments)
	case old.Exists() && !strings.HasPrefix(old.Hash.String(), d.OldOIDPrefix):
		return nil, errors.New("the binary file is not the one that the patch was made against")
	case d.IsDelete:
		return nil, nil
	case d.BinaryFragment == nil:
		return nil, errors.New("the patch says that a binary file differs, but not how; make it with --binary")
	}
	out := cappedBuffer{room: a.room}
	err := gitdiff.Apply(&out, bytes.NewReader(data), d)
	return out.data, err
}

// mostWritten bounds the bytes that one patch writes. A few bytes of delta or copy can ask for gigabytes.
const mostWritten = 256 << 20

var errTooLarge = fmt.Errorf("the patch writes more than %d MiB", mostWritten>>20)

type cappedBuffer struct {
	data []byte
	room int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.room {
		return 0, errTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

type imageLine struct {
	text    string
	patched bool // by an earlier hunk, so no later one may use it
}

func applyHunks(data []byte, hunks []*gitdiff.TextFragment) ([]byte, error) {
	var image []imageLine
	for line := range strings.Lines(string(data)) {
		image = append(image, imageLine{text: line})
	}
	for n, h := range hunks {
		var before, after []imageLine
		for _, line := range h.Lines {
			if line.Old() {
				before = append(before, imageLine{text: line.Line})
			}
			if line.New() {
				after = append(after, imageLine{line.Line, true})
			}
		}
		at := locate(image, before, h)
		if at < 0 {
			return nil, fmt.Errorf("hunk %d, at line %d, does not match", n+1, h.OldPosition)
		}
		image = slices.Replace(image, at, at+len(before), after...)
	}
	out := make([]byte, 0, len(data))
	for _, line := range image {
		out = append(out, line.text...)
	}
	return out, nil
}

// locate finds the match nearest to where the hunk expects it, the later one on a tie. A hunk from
// the first line must match at the start, and one with no context after it at the end.
func locate(image, lines []imageLine, h *gitdiff.TextFragment) int {
	first, last := 0, len(image)-len(lines)
	if h.TrailingContext == 0 {
		first = max(0, last)
	}
	if h.OldPosition <= 1 {
		last = min(last, 0)
	}
	start := int(max(0, min(h.NewPosition-1, int64(len(image)))))
	for distance := 0; start+distance <= last || start-distance >= first; distance++ {
		for _, at := range []int{start + distance, start - distance} {
			if at >= first && at <= last && slices.Equal(image[at:at+len(lines)], lines) {
				return at
			}
		}
	}
	return -1
}
