package git

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"

	"kvet/bot/lab"
)

// history makes a repository whose files change a line at a time, so that git packs them as chains of deltas.
func history(t testing.TB, commits int) *lab.Repo {
	r, random := lab.Open(t, t.TempDir()), rand.New(rand.NewPCG(7, 8))
	r.Git("init", "-q", "--bare", "-b", "master")
	var script strings.Builder
	var files [3][]string
	for n := range commits {
		lines := &files[n%len(files)]
		*lines = slices.Insert(*lines, random.IntN(len(*lines)+1), strings.Repeat(fmt.Sprintln(random.Uint64()), 1+random.IntN(20)))
		text := strings.Join(*lines, "")
		fmt.Fprintf(&script, "commit refs/heads/master\ncommitter A <a@example.org> %d +0000\ndata 0\nM 100644 inline empty\ndata 0\nM 100644 inline d/%d\ndata %d\n%s\n", n, n%len(files), len(text), text)
	}
	r.Pipe(script.String(), "fast-import", "--quiet")
	r.Git("tag", "-m", "A tag", "v1")
	return r
}

func open(t testing.TB, r *lab.Repo) *Repo {
	opened, err := Open(r.Dir)
	lab.Must(t, err)
	t.Cleanup(func() { lab.Must(t, opened.Close()) })
	return opened
}

func packFile(t testing.TB, r *lab.Repo, suffix string) string {
	names, err := filepath.Glob(r.Dir + "/objects/pack/*" + suffix)
	lab.Must(t, err)
	return names[0]
}

func TestEveryWayToStoreObjects(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(testing.TB, *lab.Repo){
		"packed and loose": func(testing.TB, *lab.Repo) {},
		"offset deltas":    func(_ testing.TB, r *lab.Repo) { r.Git("repack", "-qadf", "--depth=200") },
		"hash deltas":      func(_ testing.TB, r *lab.Repo) { r.Git("-c", "repack.useDeltaBaseOffset=false", "repack", "-qadf") },
		"uncompressed":     func(_ testing.TB, r *lab.Repo) { r.Git("-c", "pack.compression=0", "repack", "-qadF") },
		"large offsets": func(t testing.TB, r *lab.Repo) {
			r.Git("repack", "-qad")
			lab.Must(t, os.Remove(packFile(t, r, ".idx")))
			r.Git("index-pack", "--index-version=2,1000", packFile(t, r, ".pack"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := history(t, 300)
			store(t, r)
			opened := open(t, r)
			var readers sync.WaitGroup
			for lines := range slices.Chunk(strings.Split(r.Git("cat-file", "--batch-all-objects", "--batch-check"), "\n"), 300) {
				readers.Go(func() {
					for _, line := range lines {
						hash, asked := plumbing.NewHash(line[:40]), int64(-1)
						_, unwanted, _ := opened.store.find(hash, func(size int64) bool { asked = size; return false })
						kind, data, err := opened.store.find(hash, nil)
						lab.Equal(t, "object", fmt.Sprintln(plumbing.ComputeHash(kind, data), kind, asked, data == nil, unwanted == nil, err), line+" false true <nil>\n")
					}
				})
			}
			readers.Wait()
		})
	}
}

func TestReadingOutlivesGitGC(t *testing.T) {
	r := history(t, 100)
	opened := open(t, r)
	old, err := opened.Resolve("master")
	lab.Must(t, err)
	r.Git("update-ref", "refs/heads/master", r.Commit("master", "later", lab.Create("new", "new\n")))
	r.Git("gc", "-q", "--prune=now")
	now, err := opened.Resolve("master")
	lab.Must(t, err)
	lab.Equal(t, "files", fmt.Sprint(len(old.Tree.List("d")), string(now.Tree.Read("new")), opened.Err()), "3new\n<nil>")
}

func TestDamageIsNamed(t *testing.T) {
	for want, damage := range map[string]struct {
		suffix string
		cut    func(data string) string
	}{
		"its pack is damaged":           {".pack", func(data string) string { return data[:13] }},
		"the pack index is cut short":   {".idx", func(data string) string { return data[:len(data)/2] }},
		"the pack index is empty":       {".idx", func(string) string { return "" }},
		"not a pack index of version 2": {".idx", func(data string) string { return data[8:] }},
	} {
		r := history(t, 100)
		name := packFile(t, r, damage.suffix)
		data := lab.Read(t, name)
		lab.Must(t, os.Remove(name))
		lab.Write(t, name, damage.cut(data))
		_, err := open(t, r).Resolve("master")
		lab.Fails(t, err, want)
	}
}

func TestRevisionsAgreeWithGit(t *testing.T) {
	t.Parallel()
	r := history(t, 1000)
	opened, commits := open(t, r), strings.Fields(r.Git("rev-list", "master"))
	revisions := []string{"master", "heads/master~2", "HEAD^", "@~3", "v1", "v1^{}", "v1~1", r.Git("rev-parse", "v1"), commits[5], strings.ToUpper(commits[6][:9]), commits[7][:7] + "~2"}
	// Each of these branches is named like the start of another commit's hash.
	for digits := 1; digits < 8; digits++ {
		r.Git("branch", commits[digits][:digits], commits[100])
		revisions = append(revisions, commits[digits][:digits])
	}
	for _, revision := range revisions {
		c, err := opened.Resolve(revision)
		lab.Must(t, err)
		lab.Equal(t, revision, c.Hash.String(), r.Git("rev-parse", revision+"^{commit}"))
	}
	for _, revision := range []string{"", "x", "config", "../HEAD", commits[20][:3], "master@{1}", "master~1000", r.Git("rev-parse", "master:d")} {
		_, err := opened.Resolve(revision)
		lab.Fails(t, err, "has no commit")
	}
	slices.Sort(commits)
	twin := 1
	for commits[twin][:4] != commits[twin-1][:4] {
		twin++
	}
	_, err := opened.Resolve(commits[twin][:4])
	lab.Fails(t, err, "names 2 commits")
}

// Git never writes such a delta, but accepts one from a remote.
func TestDeltaToAnEmptyFile(t *testing.T) {
	data := []byte("PACK")
	add := func(header []byte, content string) (offset int) {
		var deflated bytes.Buffer
		w := zlib.NewWriter(&deflated)
		_, err := io.WriteString(w, content)
		lab.Must(t, errors.Join(err, w.Close()))
		offset = len(data)
		data = slices.Concat(data, header, deflated.Bytes())
		return offset
	}
	base := add([]byte{byte(plumbing.BlobObject)<<4 | 1}, "x")
	delta := add([]byte{byte(plumbing.OFSDeltaObject)<<4 | 2, byte(len(data) - base)}, "\x01\x00")
	p := pack{file: bytes.NewReader(data), bases: cache.NewBufferLRU(cache.KiByte)}
	kind, content, err := p.read(int64(delta), nil)
	lab.Equal(t, "object", fmt.Sprintf("%v %#v %v", kind, content, err), "blob []byte{} <nil>")
}

func samplePack(t testing.TB) (index, data []byte) {
	r := history(t, 40)
	r.Git("repack", "-qadf")
	return []byte(lab.Read(t, packFile(t, r, ".idx"))), []byte(lab.Read(t, packFile(t, r, ".pack")))
}

// readEverything returns how many objects are as their hashes say, and how many were read and are not.
func readEverything(index, data []byte) (right, wrong int) {
	x, _ := parsePackIndex(index)
	p := pack{packIndex: x, file: bytes.NewReader(data), bases: cache.NewBufferLRU(cache.MiByte)}
	for hash := range slices.Chunk(x.hashes, hashSize) {
		offset, _ := p.find(Hash(hash))
		switch kind, content, err := p.read(offset, func(size int64) bool { return size < 1<<20 }); {
		case err != nil || content == nil:
		case plumbing.ComputeHash(kind, content) == Hash(hash):
			right++
		default:
			wrong++
		}
	}
	return right, wrong
}

func TestDamagedPacks(t *testing.T) {
	index, data := samplePack(t)
	whole, _ := readEverything(index, data)
	random, noticed, misread := rand.New(rand.NewPCG(9, 10)), 0, 0
	const rounds = 300
	for range rounds {
		damaged := slices.Clone(data)
		damaged[random.IntN(len(damaged))] ^= byte(1 + random.IntN(255))
		right, wrong := readEverything(index, damaged)
		if right+wrong < whole {
			noticed++
		}
		if wrong > 0 {
			misread++
		}
	}
	// No checksum covers an entry's header, which is a few bytes in a hundred.
	if noticed < rounds*9/10 || misread > rounds/50 {
		t.Errorf("of %d damaged bytes, %d were noticed and %d gave a wrong object", rounds, noticed, misread)
	}
}

func FuzzPack(f *testing.F) {
	index, data := samplePack(f)
	f.Add(index, data)
	f.Fuzz(func(t *testing.T, index, data []byte) {
		right, wrong := readEverything(index, data)
		if again, _ := readEverything(index, data); again != right {
			t.Errorf("%d objects were right and %d wrong, and then %d were right", right, wrong, again)
		}
	})
}
