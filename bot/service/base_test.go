package service_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/patchwork"
	"kvet/bot/service/store"
)

// These tests build the stub kernel, whose clone lacks a macro that newer trees define.
const (
	core        = "[[subsystem]]\npaths = ['kernel/', 'arch/x86/', 'include/']\nmode = 'public'\n"
	unknownHash = "1234abcd1234abcd1234abcd1234abcd1234abcd"
	authorsList = "author list"
)

var (
	defineMacro = lab.Append("include/linux/linkage.h", "#define ADDED_LAST_WEEK 1\n")
	useMacro    = lab.Append("kernel/limit.c", "int spare = ADDED_LAST_WEEK;\n")
	mistake     = lab.Append("kernel/limit.c", "int spare = a_mistake;\n")
	baseTrailer = regexp.MustCompile(`(?m)^base-commit: .*$`)
)

// newStubBench also returns the repository of the rest of the world, in which patches are made.
func newStubBench(t *testing.T) (b *bench, world *lab.Repo) {
	if testing.Short() {
		t.Skip("compiles")
	}
	b = newBench(t)
	b.tree = lab.Stub(t)
	b.configure("", core)
	return b, lab.Clone(t, b.tree.Dir)
}

func (b *bench) withTrees(tables ...string) { b.configure("", append(tables, core)...) }

func (b *bench) editSettings(old, with string) {
	file := b.dir + "/kvet.toml"
	lab.Write(b.t, file, strings.Replace(lab.Read(b.t, file), old, with, 1))
}

func treeTable(name string, r *lab.Repo) string {
	return fmt.Sprintf("[[tree]]\nname = %q\nurl = %q\n", name, r.Dir)
}

// post returns a patch that was made on base. Its trailers replace the base-commit line.
func post(r *lab.Repo, base, subject, trailers string, edits ...lab.Edit) string {
	text := r.Mails(base, r.Commit(base, subject, edits...), "--to=list@example.org")[0]
	return withSubject(baseTrailer.ReplaceAllLiteralString(text, trailers), subject)
}

// newest returns the last review, and why its base was chosen.
func (b *bench) newest() (r *store.Review, why string) {
	b.query(func(tx *store.Tx) {
		r = tx.Reviews().Newest(store.NoBound, 1)[0]
		why = tx.Reviews().Report(r.ID).Base.Why
	})
	return r, why
}

func (b *bench) expectGuess(why string) {
	b.t.Helper()
	b.expect()
	r, base := b.newest()
	lab.Contains(b.t, r.Reason, "not answered", "kvet's guess")
	lab.Contains(b.t, base, why)
}

func (b *bench) expectClean(why string) {
	b.t.Helper()
	b.expect()
	r, base := b.newest()
	lab.Equal(b.t, r.Reason, r.State, store.Clean)
	lab.Contains(b.t, base, why)
}

func TestBuildErrorsNeedASureBase(t *testing.T) {
	b, world := newStubBench(t)
	newer := world.Commit("master", "newer", defineMacro)
	b.run(post(world, newer, "[PATCH] a", "base-commit: "+newer, useMacro))
	b.expectGuess("is not in this repository")
	lab.Contains(t, b.page("/reviews/1"), "ADDED_LAST_WEEK", "Not mailed")
	b.run(post(world, newer, "[PATCH tip/x86/core] b", "", useMacro))
	b.expectGuess("blobs match")

	b.run(post(world, "master", "[PATCH] c", "base-commit: "+world.Git("rev-parse", "master"), mistake))
	lab.Contains(t, b.expect(authorsList).Body, "a_mistake")

	// A fault in the patch's own instructions holds on any base.
	b.run(post(world, newer, "[PATCH] d", "", useMacro, lab.Append("kernel/math.c", `asm("ret; nop");`+"\n")))
	body := b.expect(authorsList).Body
	lab.Contains(t, body, "missing int3")
	if strings.Contains(body, "undeclared") || strings.Contains(body, "not compile") {
		t.Errorf("the reply blames the patch for the build:\n%s", body)
	}
}

// lastCheck has the bot review a patch, and returns what it told Patchwork in the end.
func (b *bench) lastCheck(patch string) (last patchwork.Check) {
	t := b.t
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprintf(w, `[{"id": 1, "msgid": %q}]`, lab.ID(t, patch))
		} else if err := json.NewDecoder(r.Body).Decode(&last); err != nil {
			t.Error(err)
		}
	}))
	b.configure("", core+"patchwork = 'x86'", fmt.Sprintf("[patchwork]\nurl = %q\ntoken_file = 'password'", server.URL))
	b.run(patch)
	server.Close()
	return last
}

func TestAGuessIsAWarningInPatchwork(t *testing.T) {
	b, world := newStubBench(t)
	last := b.lastCheck(post(world, "master", "[PATCH] a", "", mistake))
	lab.Equal(t, "state", last.State, "warning")
	lab.Contains(t, last.Description, "kvet's guess")
}

func TestTheNamedTreeIsFetchedForEachReview(t *testing.T) {
	b, world := newStubBench(t)
	b.withTrees(treeTable("tip", world))
	old := world.Commit("master", "old", lab.Append("kernel/math.c", "int old;\n"))
	world.Git("branch", "x86/core", old)
	b.run(post(world, old, "[PATCH tip/x86/core] a", "", mistake))
	lab.Contains(t, b.expect(authorsList).Body, "a_mistake", "tip/x86/core")

	newer := world.Commit(old, "newer", defineMacro)
	world.Git("branch", "-f", "x86/core", newer)
	b.run(post(world, newer, "[PATCH tip/x86/core] b", "", useMacro))
	b.expectClean("the tree named in the subject, tip/x86/core")

	world.Git("branch", "-D", "x86/core")
	b.run(post(world, newer, "[PATCH tip/x86/core] c", "", mistake))
	b.expectGuess("the tree named in the subject")
}

func TestTreesAreFetchedWhenABaseIsMissing(t *testing.T) {
	b, world := newStubBench(t)
	b.withTrees(treeTable("mainline", world))
	b.with(func(s *service.Service) {
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- s.Run(ctx) }()
		lab.Eventually(t, "the fetch on schedule", func() bool {
			status, err := s.Status(ctx, 1)
			lab.Must(t, err)
			return strings.Contains(status.Text(), "branch mainline/master")
		})
		pushed := world.Commit("master", "pushed just now", defineMacro)
		world.Git("update-ref", "refs/heads/master", pushed)
		b.inbox.Post(post(world, pushed, "[PATCH] a", "base-commit: "+pushed, mistake))
		lab.Eventually(t, "the review", func() bool {
			status, err := s.Status(ctx, 1)
			lab.Must(t, err)
			return status.States[store.Faulty] == 1 && status.Outbox[store.Pending]+status.Outbox[store.Sending] == 0
		})
		stop()
		lab.Must(t, <-ended)
	})
	lab.Contains(t, b.expect(authorsList).Body, "a_mistake", "pushed just now")

	// Without any hint, the bot's own mainline comes before the clone's older HEAD.
	b.run(post(world, "master", "[PATCH] b", "base-commit: "+unknownHash, useMacro))
	b.expectClean("is not in this repository")
}

func TestLinuxNextSettlesAGuess(t *testing.T) {
	for _, kind := range []string{"watch", "tree"} {
		t.Run(kind, func(t *testing.T) {
			b, world := newStubBench(t)
			next := world.Commit("master", "next", defineMacro, lab.Replace("include/linux/common.h", "void bare.*", ""))
			base := world.Git("rev-parse", "master")
			world.Git("tag", "next-20260101", next)
			world.Git("update-ref", "refs/heads/master", next)
			if kind == "watch" {
				b.withTrees(fmt.Sprintf("[[watch]]\nurl = %q", world.Dir))
			} else {
				b.withTrees(treeTable("linux-next", world))
			}
			b.run(post(world, base, "[PATCH] a", "", mistake))
			lab.Contains(t, b.expect(authorsList).Body, "a_mistake")
			b.run(post(world, next, "[PATCH] b", "", useMacro))
			b.expectGuess("blobs match")

			// Another tree has removed what this one uses, which is not the author's doing.
			b.run(post(world, base, "[PATCH] c", "base-commit: "+base, lab.Append("kernel/limit.c", "void run(void) { bare(); }\nint n = sizeof(&bare);\n")))
			b.expect()

			lab.Run(t, "", "mv", world.Dir, world.Dir+".away")
			b.now = b.now.Add(25 * time.Hour)
			lab.Fails(t, b.try(post(b.tree, base, "[PATCH] d", "", mistake)), "fetching linux-next")
			b.expectGuess("blobs match")
		})
	}
}

// useArchive makes the bot look things up in an archive that it does not follow.
func (b *bench) useArchive(a *lab.Archive) { b.editSettings("http://127.0.0.1:1/all", a.URL()) }

func TestPrerequisitesComeFromTheArchive(t *testing.T) {
	b, world := newStubBench(t)
	all := lab.NewSearchableArchive(t)
	b.useArchive(all)
	base := "base-commit: " + world.Git("rev-parse", "master")
	first := world.Commit("master", "first", lab.Append("kernel/math.c", "int first;\n"))
	second := world.Commit(first, "second", defineMacro)
	needed := world.Mails("master", second, "--cover-letter", "-v2", "--to=other@example.org")
	needed[0] = strings.Replace(needed[0], base, base+"\nchange-id: 20260101-macro-0123456789ab", 1)
	all.Post(needed...)
	patchID := strings.Fields(world.Pipe(needed[2], "patch-id", "--stable"))[0]
	for trailer, why := range map[string]string{
		"prerequisite-patch-id: " + patchID:                      "with 1 prerequisite",
		"prerequisite-message-id: " + lab.ID(t, needed[0]):       "with 2 prerequisite",
		"prerequisite-change-id: 20260101-macro-0123456789ab:v2": "with 2 prerequisite",
	} {
		b.run(post(world, second, "[PATCH] "+trailer, base+"\n"+trailer, useMacro))
		b.expectClean(why)
	}
	b.run(post(world, second, "[PATCH] a", base+"\nprerequisite-patch-id: "+patchID, mistake))
	lab.Contains(t, b.expect(authorsList).Body, "a_mistake")
	for _, trailer := range []string{"prerequisite-patch-id: " + unknownHash, `prerequisite-change-id: x"OR"macro`} {
		b.run(post(world, second, "[PATCH] "+trailer, base+"\n"+trailer, useMacro))
		b.expectGuess("is not at hand")
	}
}

func TestASeriesSplitAcrossListsIsCompleted(t *testing.T) {
	b := newBench(t, public)
	all := lab.NewArchive(t)
	b.useArchive(all)
	v1 := b.patch("a", arm)
	v2 := b.series("a", []string{riscv, arm}, "-v2", "--cover-letter", "--in-reply-to="+lab.ID(t, v1))
	forged := strings.NewReplacer("<author@", "<other@", "Message-Id: <", "Message-Id: <x", "Message-ID: <", "Message-ID: <x").Replace(v2[1])
	all.Post(v1, v2[0], forged, v2[1], v2[2])
	b.run(v2[2])
	b.states("waiting")
	b.now = b.now.Add(6 * time.Minute)
	b.run()
	b.states("faulty")
	lab.Equal(t, "answered", b.answered(), []string{lab.ID(t, v2[1]), lab.ID(t, v2[2])})
}

func TestAStaleCloneIsPointedOut(t *testing.T) {
	b := newBench(t, public)
	problem := func() (text string) {
		b.with(func(s *service.Service) {
			status, err := s.Status(t.Context(), 1)
			lab.Must(t, err)
			text = status.Clone
		})
		return text
	}
	lab.Equal(t, "a fresh clone", problem(), "")
	b.now = b.now.Add(31 * 24 * time.Hour)
	lab.Contains(t, problem(), "is from "+b.tree.Git("log", "-1", "--format=%cs"))

	commit := lab.Command(b.tree.Dir, "git", "commit-tree", "-p", "master", "-m", "fetched", "master^{tree}")
	commit.Env = append(commit.Env, "GIT_COMMITTER_DATE="+b.now.Format(time.RFC3339))
	b.tree.Git("update-ref", "refs/remotes/origin/HEAD", strings.TrimSpace(lab.Output(t, commit)))
	withoutHints := regexp.MustCompile(`(?m)^(base-commit:|index) .*\n`).ReplaceAllString(b.patch("a", arm), "")
	b.run(withoutHints)
	lab.Contains(t, b.log.String(), "is older than origin/HEAD")
	_, why := b.newest()
	lab.Contains(t, why, "although origin/HEAD is newer")
}

func TestPatchworkGetsACheckForEachToolThatIsTaken(t *testing.T) {
	b, world := newStubBench(t)
	patch := post(world, "master", "[PATCH] a", "base-commit: "+world.Git("rev-parse", "master"), lab.Append("kernel/math.c", "int undeclared;\n"))
	var posted []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var check patchwork.Check
		if r.Method == http.MethodGet {
			fmt.Fprintf(w, `[{"id": 1, "msgid": %q}]`, lab.ID(t, patch))
		} else if json.NewDecoder(r.Body).Decode(&check) == nil && check.State != "pending" {
			posted = append(posted, check.Context+" "+check.State)
		}
	}))
	b.configure("", core+"patchwork = 'x86'\nrules = ['default', 'sparse', 'fixes']", fmt.Sprintf("[patchwork]\nurl = %q\ntoken_file = 'password'", server.URL))
	b.editSettings("quick = true\nchecks = ['none']", "targets = ['none']")
	b.run(patch)
	server.Close()
	lab.Equal(t, "checks", posted, []string{"kvet-sparse warning", "kvet-fixes success", "kvet success"})
	b.expect() // as it has not asked for warnings
}
