package git_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"kvet/bot/git"
	"kvet/bot/lab"
)

// manyFiles returns files of 0 to 99 bytes, each named after its size.
func manyFiles(t *testing.T) (*git.Repo, []git.File) {
	r := head(t, lab.Toy(t).Dir).Tree.Repo
	var files []git.File
	for size := range 100 {
		files = append(files, git.File{Path: fmt.Sprint(size), Content: r.NewFile(filemode.Regular, make([]byte, size))})
	}
	return r, files
}

func TestReadFilesReadsWhatIsWanted(t *testing.T) {
	r, files := manyFiles(t)
	var mu sync.Mutex
	var sizes []int
	wanted := func(_ git.File, size int64) bool { return size%33 == 0 }
	lab.Must(t, r.ReadFiles(files, 2, wanted, func(_ git.File, data []byte) error {
		mu.Lock()
		defer mu.Unlock()
		sizes = append(sizes, len(data))
		return nil
	}))
	slices.Sort(sizes)
	lab.Equal(t, "sizes", sizes, []int{0, 33, 66, 99})
}

func TestReadFilesNamesTheFileThatFailed(t *testing.T) {
	r, files := manyFiles(t)
	err := r.ReadFiles(files, 2, nil, func(_ git.File, data []byte) error {
		if len(data) == 70 {
			return errors.New("too round")
		}
		return nil
	})
	lab.Fails(t, err, "70: too round")
}

func TestReadFilesPassesOnAPanic(t *testing.T) {
	r, files := manyFiles(t)
	defer func() { lab.Contains(t, fmt.Sprint(recover()), "a bug in the caller") }()
	lab.Must(t, r.ReadFiles(files, 2, nil, func(git.File, []byte) error { panic("a bug in the caller") }))
}
