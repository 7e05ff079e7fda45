package git

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Apply returns the tree that git am would make of t and one patch: offsets yes, fuzz no.
func (t Tree) Apply(diffs []*gitdiff.File) (Tree, error) {
	a := application{tree: t, written: map[string]Content{}, removed: map[string]bool{}, bytesLeft: mostWritten}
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
		if !c.Exists() {
			continue
		}
		if err := a.checkPlace(name); err != nil {
			return Tree{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	return t.With(a.written), t.Repo.Err()
}

// An application is a patch that is being applied, file by file.
type application struct {
	tree      Tree
	written   map[string]Content
	removed   map[string]bool
	bytesLeft int
}

func (a *application) current(name string) Content {
	if c, ok := a.written[name]; ok {
		return c
	}
	return a.tree.Lookup(name)
}

func (a *application) file(d *gitdiff.File) error {
	for _, name := range []string{d.OldName, d.NewName} {
		if name != "" && !validPath(name) {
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
	a.bytesLeft -= len(data)
	switch {
	case err != nil:
		return err
	case a.bytesLeft < 0:
		return errTooLarge
	case d.IsDelete && len(data) > 0:
		return errors.New("the file holds more than the patch deletes")
	case d.IsDelete:
		a.written[d.OldName] = Content{}
		return nil
	}
	mode, err := gitMode(cmp.Or(filemode.FileMode(d.NewMode), old.Mode, filemode.Regular))
	if err != nil {
		return err
	}
	a.written[d.NewName] = a.tree.Repo.NewFile(mode, data)
	return nil
}

func validPath(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if !validName(part) {
			return false
		}
	}
	return true
}

// gitMode keeps of the permissions only what git does: whether the owner may execute the file.
func gitMode(mode filemode.FileMode) (filemode.FileMode, error) {
	const permissions, plainFile, ownerExecutes = 0o777, 0o100000, 0o100
	switch {
	case mode == filemode.Symlink:
		return mode, nil
	case mode&^permissions != plainFile:
		return 0, fmt.Errorf("mode %o is not that of a file or link", uint32(mode))
	case mode&ownerExecutes != 0:
		return filemode.Executable, nil
	}
	return filemode.Regular, nil
}

// checkPlace makes sure that a file can be at name: not through a link or file, nor over a directory.
func (a *application) checkPlace(name string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if c := a.current(dir); c.Exists() && !c.IsDir() {
			return fmt.Errorf("the path passes through %s, which is a link or a file", dir)
		}
	}
	for f := range a.tree.Files(name, nil) {
		if a.current(f.Path).Exists() {
			return errors.New("a directory of that name exists")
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
	out := cappedBuffer{bytesLeft: a.bytesLeft}
	err := gitdiff.Apply(&out, bytes.NewReader(data), d)
	return out.data, err
}

// mostWritten bounds the bytes that one patch writes. A few bytes of delta or copy can ask for gigabytes.
const mostWritten = 256 << 20

var errTooLarge = fmt.Errorf("the patch writes more than %d MiB", mostWritten>>20)

type cappedBuffer struct {
	data      []byte
	bytesLeft int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.bytesLeft {
		return 0, errTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
