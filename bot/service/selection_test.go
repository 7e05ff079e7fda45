package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/lab/stub"
	"kvet/bot/service/store"
	"kvet/rules"
)

// These stand for what a build finds. The rule "later" is one that an upgrade has brought.
var (
	agreed   = rules.Finding{ID: "a1", Rule: "sls", Severity: rules.Error, Patch: 1, File: arm, Message: "an agreed fault"}
	unagreed = rules.Finding{ID: "b2", Rule: "later", Severity: rules.Error, Patch: 1, File: arm, Message: "an unagreed fault"}
)

// cleanPatch has no findings of its own.
func (b *bench) cleanPatch(title string, options ...string) string {
	return b.patch(title, arm, append(options, "--cc=arm-owner@example.org")...)
}

// finds has the bot answer its newest review anew, as if the build had found those.
func (b *bench) finds(findings ...rules.Finding) {
	b.t.Helper()
	b.query(func(tx *store.Tx) {
		r := tx.Reviews().Newest(store.NoBound, 1)[0]
		result := tx.Reviews().Report(r.ID)
		result.Findings = findings
		tx.Reviews().SaveReport(r.ID, result)
		r.MoveTo(store.Reviewed, "")
		tx.Reviews().Save(r)
	})
	b.run()
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func TestRepliesKeepToTheAgreedRules(t *testing.T) {
	b := newBench(t, public)
	b.run(b.cleanPatch("a"))
	b.finds(unagreed)
	b.expect()
	lab.Contains(t, b.states("faulty"), "not answered: 1 error, but arm64 port has not asked for the rule later")

	b.finds(unagreed, agreed)
	body := b.expect(everyone).Body
	lab.Contains(t, body, "kvet found 1 error in", agreed.Message)
	lacks(t, body, "unagreed", "later")

	b.run(b.cleanPatch("a", "-v2"))
	b.finds(unagreed, agreed)
	body = b.expect(everyone).Body
	lab.Contains(t, body, "kvet found 1 error in", "still there: 1 error,")
	lacks(t, body, "unagreed")

	// What was held back has not been said, so it is news once the subsystem asks for it.
	b.configure("", public+"rules = ['All']")
	b.run(b.cleanPatch("a", "-v3"))
	b.finds(unagreed, agreed)
	lab.Contains(t, b.expect(everyone).Body, "kvet found 2 errors in", "still there: 1 error,", unagreed.Message)
}

func TestAnUnagreedErrorDoesNotGetAWarningMailed(t *testing.T) {
	b := newBench(t, public)
	warning := agreed
	warning.Severity = rules.Warning
	b.run(b.cleanPatch("a"))
	b.finds(warning, unagreed)
	b.expect()
	lab.Contains(t, b.states("faulty"), "1 warning, but arm64 port has asked only for errors", "1 error, but arm64 port has not asked")
}

func TestAFixRepairsNothingThatWasHeldBack(t *testing.T) {
	b := newBench(t, public)
	const diff = "diff --git a/x b/x\n+the fix\n"
	for n, target := range []string{"another_symbol", "the_symbol"} {
		ours, theirs := agreed, unagreed
		ours.Fix, ours.Target, ours.TargetFile = diff, "the_symbol", riscv
		theirs.Fix, theirs.Target, theirs.FixNote = diff, target, "an unagreed note"
		b.run(b.cleanPatch(fmt.Sprint("patch ", n)))
		b.finds(ours, theirs)
		body := b.expect(everyone).Body
		lab.Equal(t, "the diff is shown if the other finding is about "+target, strings.Contains(body, "+the fix"), target == ours.Target)
		lacks(t, body, "unagreed", "later")
	}
}

func TestScansAndPullRequestsKeepToTheAgreedRules(t *testing.T) {
	for _, kind := range []store.Kind{store.Scan, store.Pull} {
		t.Run(string(kind), func(t *testing.T) {
			b := newBench(t)
			remote := b.clone()
			if kind == store.Scan {
				b.configure("", public, fmt.Sprintf("[[watch]]\nurl = %q", remote.Dir))
				b.day(remote, "next-20260101", lab.Append(riscv, "x\n"))
				b.run()
				b.day(remote, "next-20260102", lab.Append(arm, "x\n"))
				b.run()
			} else {
				remote.Git("tag", "for-pull", remote.Commit("master", "a change", lab.Append(arm, "x\n")))
				server := lab.ServeGit(t, remote)
				b.configure(fmt.Sprintf("pull_hosts = [%q]", server.Host), public)
				b.run(remote.PullRequest(server.URL, "tracing", "for-pull"))
			}
			b.finds(unagreed)
			b.expect()
			b.finds(unagreed, agreed)
			sent := b.smtp.Received()
			lab.Equal(t, "mails", len(sent), 1)
			lab.Contains(t, sent[0].Body, agreed.Message)
			lacks(t, string(sent[0].Raw), "unagreed", "later", "2 errors")
		})
	}
}

func TestRulesByMail(t *testing.T) {
	b := newBench(t)
	const anyMail = "<x@example.org>"
	b.command("arm-owner", anyMail, "opt-in ARM64 PORT public", "done; its mode is public")
	b.run(b.cleanPatch("a"))
	b.finds(unagreed)
	b.expect()

	b.command("risc-owner", anyMail, "rules ARM64 PORT all", "not among its M: addresses")
	b.command("arm-owner", anyMail, "rules ARM64 PORT endbar", `no rule "endbar"`)
	b.command("risc-owner", anyMail, "rules RISC-V PORT all", "once the entry has opted in")
	b.command("arm-owner", anyMail, "rules arm64 port all", "done; its rules are build,")
	b.finds(unagreed)
	b.expect(everyone)

	// A new mode leaves the rules alone, and fewer rules withdraw what is waiting.
	b.command("arm-owner", anyMail, "opt-in ARM64 PORT moderated", "done")
	for _, f := range []rules.Finding{unagreed, agreed} {
		b.run(b.cleanPatch("with " + f.Rule))
		b.finds(f)
	}
	b.command("arm-owner", anyMail, "rules ARM64 PORT default", "done")
	b.query(func(tx *store.Tx) {
		var states []store.MailState
		for _, m := range slices.Concat(tx.Outbox().OfReview(2), tx.Outbox().OfReview(3)) {
			states = append(states, m.State)
		}
		lab.Equal(t, "the waiting mails", states, []store.MailState{store.Dropped, store.Held})
	})
}

func TestShadowModeIsGivenAsTheCause(t *testing.T) {
	b := newBench(t, armPort)
	b.editSettings("send = true", "send = false")
	b.run(b.patch("a", arm))
	reason := b.states("faulty")
	lab.Contains(t, reason, "recorded and not sent", "whose mode is shadow")
	lacks(t, reason, "smtp.send")

	b.editSettings(armPort, public)
	b.run(b.patch("b", arm))
	lab.Contains(t, b.states("faulty faulty"), "smtp.send is off")
}

func TestAPublicReplyCitesNoPrivateOne(t *testing.T) {
	b := newBench(t, public, "[policy]\nno_public_replies = ['quiet@example.org']")
	b.run(b.patch("a", arm, "--cc=quiet@example.org"))
	b.expect("author arm-owner")
	b.run(b.patch("a", arm, "-v2"))
	lacks(t, b.expect(everyone).Body, "Reported before")
}

// addedRules has a slip for sls, and one each for link, section and compiler.
var addedRules = []lab.Edit{
	lab.Append("kernel/math.c", `asm("ret; nop");`+"\n"),
	lab.Append("kernel/limit.c", "int nowhere(void);\nint caller_of_nothing(void) { return nowhere() + 1; }\n"),
	lab.Append("kernel/box.c", "#include <linux/module.h>\nstatic int __init early(void) { return 1; }\nint (*kept)(void) = early;\n"),
	lab.Append("kernel/idle.c", "#warning an odd thing\n"),
}

func TestAnUpgradeAddsNothingToTheMail(t *testing.T) {
	b, world := newStubBench(t)
	b.tree.Git("update-ref", "refs/heads/master", b.tree.Commit("master", "Add modpost", stub.Tools(t)...))
	world.Git("fetch", "-q", b.tree.Dir, "+master:master")
	base := "base-commit: " + world.Git("rev-parse", "master")
	added := []string{"undefined reference to", "mismatch", "an odd thing"}
	b.run(post(world, "master", "[PATCH] a", base, addedRules...))
	body := b.expect(authorsList).Body
	lab.Contains(t, body, "kvet found 1 error in", "missing int3", "+asm(ASM_RET")
	lacks(t, body, added...)
	lab.Contains(t, b.page("/reviews/1"), append(added, "has not asked for the rule link")...)

	b.configure("", core+"rules = ['default', 'link']")
	b.run(post(world, "master", "[PATCH] b", base, addedRules...))
	body = b.expect(authorsList).Body
	lab.Contains(t, body, "missing int3", added[0])
	lacks(t, body, added[1:]...)

	b.configure("", core+"rules = ['all']")
	b.run(post(world, "master", "[PATCH] c", base, addedRules...))
	lab.Contains(t, b.expect(authorsList).Body, added...)
}

func TestPatchworkHearsOnlyOfTheAgreedRules(t *testing.T) {
	b, world := newStubBench(t)
	undefined := addedRules[1]
	sure := post(world, "master", "[PATCH] a", "base-commit: "+world.Git("rev-parse", "master"), undefined)
	guessed := post(world, "master", "[PATCH] b", "", undefined)
	// Only the rule link cannot tell whether ld makes this symbol.
	doubtful := post(world, "master", "[PATCH] c", "base-commit: "+world.Git("rev-parse", "master"),
		lab.Append("kernel/math.c", "extern char __start_list[];\nchar *first = __start_list;\n"))
	check := b.lastCheck(doubtful)
	lab.Equal(t, "state", check.State, "success")
	lab.Contains(t, check.Description, "nothing left out by the subsystem's rules")
	for _, patch := range []string{sure, guessed} {
		check := b.lastCheck(patch)
		lab.Equal(t, "state", check.State, "success")
		lacks(t, check.Description, "no findings", "error", "guess")
	}
	b.expect()
}
