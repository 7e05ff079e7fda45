package service_test

import (
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

// saying adds a paragraph to a patch's commit message.
func saying(text, patch string) string {
	header, body, _ := strings.Cut(patch, "\n\n")
	return header + "\n\n" + text + "\n\n" + body
}

// newNetBench has net-next and linux-next, which both lack the macro.
func newNetBench(t *testing.T) (b *bench, world *lab.Repo) {
	b, world = newStubBench(t)
	world.Git("branch", "main", "master")
	b.withTrees(treeTable("net-next", world), treeTable("linux-next", world), "[policy]\nmails_per_sender_per_day = 99")
	return b, world
}

func TestWhatTheBotKnowsThatItLacksMakesTheBaseUnsure(t *testing.T) {
	b, world := newNetBench(t)
	newer := world.Commit("master", "newer", defineMacro)
	for n, c := range []struct{ tags, text, trailers string }{
		{"PATCH net-next", "", "base-commit: " + unknownHash},
		{"PATCH", "", "base-commit: " + unknownHash},
		{"PATCH drm-misc-next", "", ""},
		{"PATCH v6.6", "", ""},
		{"PATCH", "This is based on kvm-x86/next.", ""},
		{"PATCH net-next", "It goes on top of my other series.", ""},
		{"PATCH net-next", "Depends-on: <lost@example.org>", ""},
		{"PATCH net-next", "", "prerequisite-patch-id: " + unknownHash},
	} {
		b.run(saying(c.text, post(world, newer, fmt.Sprintf("[%s] patch %d", c.tags, n), c.trailers, useMacro)))
		b.expectGuess("")
	}
	world.Git("branch", "-f", "main", world.Commit("master", "kernel: Be merged", lab.Append("kernel/math.c", "int merged;\n")))
	for n, text := range []string{"", "Based on a patch by A Person. The driver depends on the firmware's version.", `It relies on commit 0123456789ab ("kernel: Be merged").`} {
		b.run(saying(text, post(world, "master", fmt.Sprint("[PATCH net-next] broken ", n), "", mistake)))
		lab.Contains(t, b.expect(authorsList).Body, "a_mistake")
	}
}

func TestDependenciesAreApplied(t *testing.T) {
	b, world := newNetBench(t)
	all := lab.NewSearchableArchive(t)
	b.useArchive(all)
	newer := world.Commit("master", "newer", defineMacro)
	needed := post(world, "master", "[PATCH] linkage: Add a macro", "", defineMacro)
	all.Post(needed)
	id := strings.Trim(lab.ID(t, needed), "<>")
	user := func(n int, edits ...lab.Edit) string {
		return post(world, newer, fmt.Sprint("[PATCH net-next] user ", n), "", edits...)
	}
	for _, patch := range []string{
		saying("Depends-on: <"+id+">", user(1, useMacro)),
		saying(`This needs the patch "linkage: Add a macro".`, user(2, useMacro)),
		saying("It applies on top of [1].\n\n[1] https://lore.example.org/r/"+id, user(3, useMacro)),
		"In-Reply-To: <" + id + ">\n" + user(4, useMacro),
	} {
		b.run(patch)
		b.expectClean("with 1 patch that it depends on")
	}
	b.run(saying("Depends-on: <"+id+">", user(5, useMacro, lab.Append("kernel/math.c", "int other = a_mistake;\n"))))
	body := b.expect(authorsList).Body
	lab.Contains(t, body, "a_mistake", "kvet check --base", id+"/ ")
	lacks(t, body, "ADDED_LAST_WEEK")

	// Another way to do the same is no user, and clashes with the patch that it answers.
	b.run("In-Reply-To: <" + id + ">\n" + post(world, "master", "[PATCH net-next] instead", "", lab.Append("kernel/limit.c", "#include <linux/linkage.h>\nint ADDED_LAST_WEEK;\n")))
	b.expectClean("net-next")

	world.Git("branch", "-f", "main", newer)
	b.run(saying("Depends-on: <"+id+">", user(6, mistake)))
	lab.Contains(t, b.expect(authorsList).Body, "a_mistake")
	b.query(func(tx *store.Tx) {
		lab.Equal(t, "applied again after it was merged", len(tx.Reviews().Report(7).Base.Dependencies), 0)
	})
}
