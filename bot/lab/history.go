package lab

import (
	"bufio"
	"crypto/sha1"
	"encoding/binary"
	"hash/adler32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FullSizeKernel returns the kernel in one pack with ten million more objects, which stand for the history
// that a developer's clone has. It is made on first use, and no test may change it.
func FullSizeKernel(t testing.TB) string {
	kernel := Kernel(t)
	dir := kernel + "-full.git"
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	r := &Repo{dir + ".new", t}
	Must(t, os.RemoveAll(r.Dir))
	Run(t, "", "git", "init", "-q", "--bare", "-b", "master", r.Dir)
	packer := Command(kernel, "git", "pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset", "--compression=1")
	packer.Stdin = strings.NewReader("master\n")
	padded := filepath.Join(r.Dir, "padded")
	pad(t, padded, Output(t, packer), 10_000_000)
	pack, err := os.Open(padded)
	Must(t, err)
	defer pack.Close()
	indexer := Command(r.Dir, "git", "index-pack", "--stdin")
	indexer.Stdin = pack
	Output(t, indexer)
	r.Git("update-ref", "refs/heads/master", Run(t, kernel, "git", "rev-parse", "master"))
	Must(t, os.Remove(padded))
	Must(t, os.Rename(r.Dir, dir))
	return dir
}

// pad writes the pack with more blobs at its end, each of four bytes and stored without compression.
func pad(t testing.TB, name, pack string, blobs uint32) {
	file, err := os.Create(name)
	Must(t, err)
	sum, be := sha1.New(), binary.BigEndian
	w := bufio.NewWriter(io.MultiWriter(file, sum)) // its first error shows in Flush
	_, _ = w.Write(be.AppendUint32([]byte(pack[:8]), be.Uint32([]byte(pack[8:12]))+blobs))
	_, _ = w.WriteString(pack[12 : len(pack)-sha1.Size])
	for n := range blobs {
		content := be.AppendUint32(nil, 1<<31|n)
		_, _ = w.Write(be.AppendUint32(append([]byte("\x34\x78\x01\x01\x04\x00\xfb\xff"), content...), adler32.Checksum(content)))
	}
	Must(t, w.Flush())
	_, err = file.Write(sum.Sum(nil))
	Must(t, err)
	Must(t, file.Close())
}
