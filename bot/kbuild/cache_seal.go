package kbuild

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// sealName is the file in which a cache entry keeps the checksum of all its others. A damaged object can
// look like a clean one, so no entry is used unless that still fits.
const sealName = "seal"

// A seal guards against accidents, as no build can write to the cache. So the files get the checksum that
// the processor has an instruction for.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type readBuffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(readBuffer) }}

// seal sums up the files in dir as those of the entry at home. It fits no other entry.
func seal(dir, home string) (string, error) {
	all := sha256.New()
	_, _ = fmt.Fprintln(all, filepath.Base(filepath.Dir(home)), filepath.Base(home)) // a hash takes everything
	buffer := buffers.Get().(*readBuffer)
	defer buffers.Put(buffer)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == proofsName:
			return fs.SkipDir
		case e.IsDir(), name == sealName:
			return nil
		}
		f, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer f.Close()
		sum := crc32.New(castagnoli)
		size, err := io.CopyBuffer(sum, struct{ io.Reader }{f}, buffer[:]) // a bare file would bring its own buffer
		_, _ = fmt.Fprintf(all, "%q %d %x\n", name, size, sum.Sum32())
		return err
	})
	return fmt.Sprintf("%x", all.Sum(nil)), err
}

// intact reports whether the entry in dir is as it was made.
func intact(dir string) bool {
	want, err := os.ReadFile(filepath.Join(dir, sealName))
	if err != nil {
		return false
	}
	got, err := seal(dir, dir)
	return err == nil && got == string(want)
}

// discard takes a damaged entry out of the cache, so that it can be made again.
func (b *Builder) discard(dir string) {
	// A rename takes it away at once. If that fails, the entry is still never used.
	bin, err := b.scratch()
	if err == nil {
		_ = os.Rename(dir, filepath.Join(bin, "damaged"))
		_ = os.RemoveAll(bin)
	}
}
