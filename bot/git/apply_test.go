package git_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/git"
	"kvet/bot/lab"
	"kvet/mail"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

type file struct{ mode, text string }

// Few distinct lines make hunks match in several places, which tests the search for an offset.
var (
	someLines = rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "a\n", "b\n", "\n", "c\r\n", "\xe9\n"}), 0, 40)
	someName  = rapid.SampledFrom([]string{"f", "g.c", "d/f", "d/e/f", "d-x", "with space", "é", "p", "p/q"})
)

func splice(t *rapid.T, text string) string {
	lines := slices.Collect(strings.Lines(text))
	at, added := rapid.IntRange(0, len(lines)).Draw(t, "at"), someLines.Draw(t, "lines")
	return strings.Join(slices.Replace(lines, at, min(len(lines), at+rapid.IntRange(0, 1).Draw(t, "drop")), added[:min(3, len(added))]...), "")
}

func put(files map[string]file, name string, f file) {
	maps.DeleteFunc(files, func(other string, _ file) bool {
		return strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
	})
	files[name] = f
}

func edit(t *rapid.T, old map[string]file) map[string]file {
	files := maps.Clone(old)
	for range rapid.IntRange(1, 4).Draw(t, "edits") {
		name := someName.Draw(t, "name")
		f, exists := files[name]
		switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
		case !exists || f.mode == "120000":
			f = file{"100644", strings.Join(someLines.Draw(t, "text"), "")}
		case action < 4:
			f.text = splice(t, splice(t, f.text))
		case action == 4:
			f.text = strings.TrimSuffix(f.text, "\n")
		case action == 5:
			f.text = "\x00" + f.text
		case action == 6:
			f = rapid.SampledFrom([]file{{"100755", f.text}, {"120000", "target"}}).Draw(t, "mode")
		case action == 7:
			delete(files, name)
			continue
		default:
			if action == 8 {
				delete(files, name)
			}
			name, f.text = someName.Draw(t, "to"), splice(t, f.text)
		}
		put(files, name, f)
	}
	return files
}

func commit(t *rapid.T, dir, branch, parent string, files map[string]file) {
	script := "commit refs/heads/" + branch + "\ncommitter A <a@example.org> 1 +0000\ndata 1\nm\n" + parent + "deleteall\n"
	for name, f := range files {
		script += fmt.Sprintf("M %s inline %s\ndata %d\n%s\n", f.mode, name, len(f.text), f.text)
	}
	cmd := lab.Command(dir, "git", "fast-import", "--quiet", "--force")
	cmd.Stdin = strings.NewReader(script)
	lab.Output(t, cmd)
}

func TestApplyAgreesWithGitAm(t *testing.T) {
	t.Parallel()
	applied, refused := 0, 0
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		lab.Run(r, dir, "git", "init", "-q", "--template=")
		base := map[string]file{}
		for _, name := range []string{"f", "g.c", "d/f", "with space", "é", "p"} {
			base[name] = file{"100644", strings.Join(someLines.Draw(r, "text"), "")}
		}
		// The patch goes onto a tree that has drifted from the one that it was made against.
		drifted := maps.Clone(base)
		for range applied % 4 {
			name := rapid.SampledFrom(slices.Sorted(maps.Keys(base))).Draw(r, "drift")
			drifted[name] = file{"100644", splice(r, drifted[name].text)}
		}
		commit(r, dir, "base", "", base)
		commit(r, dir, "made", "from base\n", edit(r, base))
		commit(r, dir, "onto", "", drifted)
		patch := lab.Output(r, lab.Command(dir, "git", "format-patch", "--stdout", "-C", "--find-copies-harder", "base..made"))
		messages, err := mail.Read(strings.NewReader(patch))
		if err != nil || !messages[0].IsPatch {
			r.Skip("nothing changed")
		}
		lab.Run(r, dir, "git", "checkout", "-q", "onto")
		ours, ourErr := head(r, dir).Tree.Apply(messages[0].Files)
		theirErr := lab.Command(dir, "git", "am", "--keep-cr", lab.Write(r, filepath.Join(dir, ".git", "patch"), patch)).Run()
		if (ourErr == nil) != (theirErr == nil) || ourErr == nil && ours.Hash != head(r, dir).Tree.Hash {
			r.Fatalf("kvet: %v, git am: %v, on %q\n%s", ourErr, theirErr, drifted, patch)
		}
		applied++
		if ourErr != nil {
			refused++
		}
	})
	if refused == 0 || refused > applied/2 {
		t.Errorf("%d of %d patches were refused", refused, applied)
	}
}

func head(t lab.T, dir string) *git.Commit {
	r, err := git.Open(dir)
	lab.Must(t, err)
	c, err := r.Resolve("HEAD")
	lab.Must(t, err)
	return c
}

func TestApplyStaysInsideTheTree(t *testing.T) {
	r := lab.Toy(t)
	before := r.Git("count-objects")
	create := func(name, mode string) string {
		return fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode %s\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+/etc\n", name, mode)
	}
	for diff, want := range map[string]string{
		create("../x", "100644"): "leaves the tree", create("a/.GIT/config", "100644"): "enters .git",
		create("l", "120000") + create("l/passwd", "100644"): "passes through l", create("sub", "160000"): "not that of a file",
		create("arch", "100644"): "a directory of that name", create("Makefile", "100644"): "exists already",
		"--- a/Makefile\n+++ b/Makefile\n@@ -1,2 +1,2 @@\n-one\n+1\n 2\n":         `Makefile: hunk 1, at line 1, does not match: the patch has "2" where the file has "two"`,
		"--- a/Makefile\n+++ b/Makefile\n@@ -1,2 +1,2 @@\n-one\n+1\n \u00a0two\n": `the patch has "\u00a0two" where`,
	} {
		m, err := mail.Parse([]byte(diff))
		lab.Must(t, err)
		_, err = head(t, r.Dir).Tree.Apply(m.Files)
		lab.Fails(t, err, want)
	}
	lab.Equal(t, "objects", r.Git("count-objects"), before)
}

func TestBetweenAgreesWithGit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		dir, script := t.TempDir(), ""
		lab.Run(r, dir, "git", "init", "-q", "--bare", "--template=")
		const commits = 20
		for n := range commits {
			script += fmt.Sprintf("commit refs/heads/c%d\ncommitter A <a@example.org> %d +0000\ndata 2\n%02[1]d\n", n, 100+n/3)
			for _, kind := range []string{"from", "merge"}[:min(n, rapid.IntRange(1, 2).Draw(r, "parents"))] {
				script += fmt.Sprintf("%s refs/heads/c%d\n", kind, rapid.IntRange(0, n-1).Draw(r, kind))
			}
		}
		cmd := lab.Command(dir, "git", "fast-import", "--quiet")
		cmd.Stdin = strings.NewReader(script)
		lab.Output(r, cmd)
		opened, err := git.Open(dir)
		lab.Must(r, err)
		var ends [2]*git.Commit
		for n := range ends {
			ends[n], err = opened.Resolve(fmt.Sprint("c", rapid.IntRange(0, commits-1).Draw(r, "end")))
			lab.Must(r, err)
		}
		found, err := opened.Between(ends[0], ends[1], commits)
		lab.Must(r, err)
		if want := lab.Run(r, dir, "git", "rev-list", "--count", ends[0].Hash.String()+".."+ends[1].Hash.String()); fmt.Sprint(len(found)) != want {
			r.Fatalf("%d commits, want %s", len(found), want)
		}
	})
}

func TestRollbackKeepsTheOtherSidesLines(t *testing.T) {
	base := head(t, lab.Toy(t).Dir).Tree
	tip := base.WithFile("Makefile", []byte("one\ntwo\nthree\nbranch\n")).WithFile("Kbuild", nil)
	merged := tip.WithFile("Makefile", []byte("main\none\ntwo\nthree\nbranch\n"))
	lab.Equal(t, "tree", merged.Rollback(tip, base).Hash, base.WithFile("Makefile", []byte("main\none\ntwo\nthree\n")).Hash)
}

func TestLostObjectIsAnError(t *testing.T) {
	r := lab.Toy(t)
	blob := r.Git("rev-parse", "master:MAINTAINERS")
	lab.Must(t, os.Remove(filepath.Join(r.Dir, "objects", blob[:2], blob[2:])))
	tree := head(t, r.Dir).Tree
	tree.Read("MAINTAINERS")
	lab.Fails(t, tree.Repo.Err(), "lacks blob "+blob)
}
