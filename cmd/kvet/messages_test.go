package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/report"
)

// A treeOfTrees makes histories like that of linux-next. Its commits change no code.
type treeOfTrees struct {
	*lab.Repo
	t     *testing.T
	clock int
}

const (
	anAuthor    = "An Author <author@example.org>"
	aMaintainer = "A Maintainer <maintainer@example.org>"
	byAuthor    = "Signed-off-by: " + anAuthor + "\n"
	byBoth      = byAuthor + "Signed-off-by: " + aMaintainer + "\n"
)

// apply has the maintainer commit a patch. The same title gives the same change.
func (h *treeOfTrees) apply(parent, title, trailers string) string {
	h.clock++
	tree := h.Git("rev-parse", h.Commit(parent, title, lab.Create("Documentation/"+title+".txt", title+"\n"))+"^{tree}")
	text := fmt.Sprintf("tree %s\nparent %s\nauthor %s 1800000000 +0000\ncommitter %s %d +0000\n\n%s\n\n%s",
		tree, h.Git("rev-parse", parent), anAuthor, aMaintainer, 1800000000+h.clock, title, trailers)
	return h.Pipe(text, "hash-object", "-t", "commit", "-w", "--stdin")
}

func (h *treeOfTrees) day(net, sound string) string {
	return h.Merge(h.Merge("master", net, "Merge branch 'main' of https://example.org/net.git"), sound, "Merge branch 'next' of https://example.org/sound.git")
}

func fixesTag(hash, title string) string { return fmt.Sprintf("Fixes: %.12s (%q)\n", hash, title) }

func (h *treeOfTrees) run(dir string, args ...string) (*report.Report, string) {
	args = slices.Insert(args, 1, "--cache", h.t.TempDir(), "--format", "json")
	r := lab.JSON[report.Report](h.t, lab.Kvet(h.t, dir, args...))
	var all []string
	for _, f := range r.Findings {
		all = append(all, fmt.Sprintf("%s %s: %s", f.Severity, strings.TrimPrefix(f.File, "Documentation/"), f.Message))
	}
	slices.Sort(all)
	return r, strings.Join(all, "\n")
}

func TestCommitsOfADay(t *testing.T) {
	t.Parallel()
	h := &treeOfTrees{Repo: lab.Stub(t), t: t}
	cause := h.apply("master", "cause", byBoth)
	netOn := func(cause, named string) string {
		tip := h.apply(cause, "mend", fixesTag(named, "cause")+byBoth)
		return h.apply(h.apply(tip, "unsigned", byAuthor), "shared", byBoth)
	}
	sound := h.apply(h.apply("master", "authorless", "Signed-off-by: "+aMaintainer+"\n"), "shared", byBoth)
	net := netOn(cause, cause)
	first := h.day(net, sound)
	_, found := h.run(h.Dir, "scan", "master.."+first)
	lab.Equal(t, "the first day", found, "warning authorless.txt: no Signed-off-by from its author, "+anAuthor+
		"\nwarning shared.txt: the same patch is also commit "+sound[:12]+", in https://example.org/sound.git"+
		"\nwarning unsigned.txt: no Signed-off-by from its committer, "+aMaintainer)

	// A rebase brings the old faults back under new hashes, and leaves the tag with the old one.
	rebased := h.apply(h.apply("master", "below", byBoth), "cause", byBoth)
	second := h.day(netOn(rebased, cause), sound)
	_, found = h.run(h.Dir, "scan", first+".."+second)
	lab.Equal(t, "after a rebase", found, "warning mend.txt: the Fixes tag names a commit that is no ancestor of this one")

	third := h.day(netOn(rebased, rebased), h.Git("rev-parse", sound+"^"))
	r, found := h.run(h.Dir, "scan", second+".."+third)
	lab.Equal(t, "once the tag is mended and one copy dropped", found, "")
	lab.Equal(t, "withdrawn findings", len(r.Scan.Withdrawn), 2)

	retaken := h.Commit(net, "Revert\n\n"+byBoth, lab.Create("Documentation/shared.txt", ""))
	_, found = h.run(h.Dir, "scan", retaken+".."+h.apply(retaken, "shared", byBoth))
	lab.Equal(t, "a patch that one tree takes twice", found, "")
}

func TestFixesTags(t *testing.T) {
	t.Parallel()
	h := &treeOfTrees{Repo: lab.Stub(t), t: t}
	cause := h.apply("master", "cause", byBoth)
	base := h.apply(h.apply(cause, "between", byBoth), "base", byBoth)
	h.Git("update-ref", "refs/heads/master", base)
	for tag, want := range map[string]string{
		fixesTag(cause, "cause"):                           "",
		"Fixes: the build, as was asked\n":                 "",
		fixesTag(cause[:8], "cause"):                       "has fewer than 12 digits",
		fixesTag(cause, "effect"):                          "does not have the subject of its commit",
		"Fixes: " + cause[:12] + " (\"cau\nse\")\n":        "is not on one line",
		"Fixes: " + cause[:12] + " cause\n":                `does not have the form: Fixes: HASH ("SUBJECT")`,
		"fixes: https://example.org/bug\n":                 "names no commit",
		fixesTag(strings.Repeat("ab", 6), "made up"):       "names a commit that is not in the history",
		fixesTag(h.apply(cause, "aside", byBoth), "aside"): "names a commit that is no ancestor of this one",
	} {
		_, found := h.run(h.Dir, "check", base+".."+h.apply(base, "mend", tag+byAuthor))
		lab.Equal(t, tag, strings.TrimPrefix(found, "warning mend.txt: the Fixes tag "), want)
	}

	mend := h.apply(base, "mend", fixesTag(cause, "cause")+byBoth)
	h.Git("update-ref", "refs/heads/mend", mend)
	shallow := t.TempDir()
	lab.Run(t, "", "git", "clone", "-q", "--bare", "--depth=2", "--branch=mend", "file://"+h.Dir, shallow)
	for _, command := range []string{"check", "scan"} {
		_, found := h.run(shallow, command, base+".."+mend)
		lab.Equal(t, command+" in a shallow clone", found, "")
	}

	stated := h.Mails(base, h.apply(base, "mend", fixesTag(strings.Repeat("ab", 6), "of another tree")+byAuthor))[0]
	_, found := h.run(h.Dir, "check", lab.Write(t, t.TempDir()+"/mbox", lab.Mbox(stated)))
	lab.Contains(t, found, "not in the history")
	_, found = h.run(h.Dir, "check", lab.Write(t, t.TempDir()+"/mbox", lab.Mbox(strings.ReplaceAll(stated, "base-commit: "+base, ""))))
	lab.Equal(t, "on a guessed base", found, "")
}
