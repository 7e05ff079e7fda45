package main

import (
	"fmt"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"kvet/bot/compare"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/rules"
)

// TestPages shows the demonstration series on the real kernel. docs/report.png is the top of its picture of the report.
func TestPages(t *testing.T) {
	r, inbox, dir, address := probeKernel(t), lab.NewMailbox(t), t.TempDir(), lab.FreeAddress(t)
	remote := t.TempDir()
	lab.Run(t, "", "git", "clone", "-q", "--bare", "--shared", r.Dir, remote)
	settings := lab.Config(t, dir, r.Dir, "", cacheSetting(t), inbox.Settings(), fmt.Sprintf("[web]\nlisten = %q\n[[watch]]\nwarm = false\nurl = %q", address, remote),
		"[[subsystem]]\nname = 'x86'\npaths = ['arch/x86/']\ntrees = ['master']\n[[subsystem]]\nname = 'arm64'\npaths = ['arch/arm64/']\nmode = 'private'")
	for _, name := range []string{"0001-x86-Time-calls-with-a-return-trampoline", "0002-docs-Describe-lapse"} {
		_, text, _ := strings.Cut(lab.Read(t, lab.Project("testdata/demo/"+name+".patch")), "\n")
		inbox.Post(text)
	}
	const hostile = `<img src=x onerror="document.body.remove()"> & <script>`
	private := r.Mails("master", r.Commit("master", "arm64: Kept quiet", lab.Append("arch/arm64/kernel/ftrace.c", "\n")), "--to=list@example.org")[0]
	inbox.Post(private, r.Mails("master", r.Commit("master", hostile+acked, lab.Append(asmFile, "nop\n")), "--to=list@example.org")[0])
	for day, edits := range []patch{{pointAtIt}, {pointAtIt, dropEndbr, bareReturn}, {bareReturn}} {
		lab.Run(t, remote, "git", "tag", fmt.Sprint("next-2026010", day+1), r.Commit("master", "x86: A change"+acked, edits...))
		serveOnce(t, settings)
	}
	lab.Equal(t, "reviews", status(t, settings).States[store.Faulty], 3)
	lab.Start(t, lab.Command("", "kvet", "serve", "--config", settings), address, syscall.SIGTERM)
	site, b := "http://"+address, newBrowser(t)

	b.open(site)
	b.look("list", hostile, "withheld", "nothing to report", "whose mode is shadow")
	b.click("//select[@name='rule']/option[.='ptregs']")
	b.follow("//button[.='Filter']")
	lab.Equal(t, "rows", b.evaluate("document.querySelectorAll('.rows li').length"), "1")
	b.follow("//a[contains(., 'return trampoline')]")
	b.look("report", "Patch 1: x86: Time calls", "pushq $lapse_return", "&lapse_return", "+\tRET", "build log", "shadow",
		"arch/x86/kernel/lapse_64.S\ncompiled x86-64 allmodconfig")
	page := b.evaluate("location.href")
	lab.Contains(t, fetch(t, "GET", page+"/config", ""), "CONFIG_X86_KERNEL_IBT=y")
	lab.Contains(t, fetch(t, "GET", page+"/log", ""), "-o arch/x86/kernel/lapse.o")
	lab.Contains(t, fetch(t, "GET", strings.Replace(page, "/reviews", "/api/reviews", 1), ""), `"rule": "ptregs"`)
	b.follow("//nav/a[.='linux-next']")
	b.look("next", "linux-next by day", "next-20260102 2 new, 0 fixed", "next-20260103 0 new, 1 fixed")
	b.follow("//nav/a[.='Subsystems']")
	b.look("subsystems", "would have said", "1\nonly recorded", "1\nwithheld")

	found := fetch(t, "GET", site+"/api/reviews?id="+url.QueryEscape(lab.ID(t, private)), "")
	lab.Contains(t, found, `"state": "withheld"`, `"id": 2`)
	leaks := found + fetch(t, "GET", site+"/reviews/2", "") + fetch(t, "GET", site+"/api/reviews/2", "")
	if strings.Contains(leaks, "archcc") || strings.Contains(fetch(t, "GET", site+"/?state=faulty", ""), "Kept quiet") {
		t.Errorf("a private result shows:\n%s", leaks)
	}
	lab.Equal(t, "health", fetch(t, "GET", site+"/healthz", ""), "ok\n")
	lab.Contains(t, fetch(t, "GET", site+"/metrics", ""), "kvet_queue_depth 0", "kvet_review_seconds_count 2", "kvet_source_lag_seconds{", "kvet_mail_sent_total 0")
}

const stubSubsystems = `
[[subsystem]]
name = 'x86'
entry = 'X86 ARCHITECTURE'

[[subsystem]]
name = 'core'
paths = ['kernel/', 'include/']
mode = 'public'

[[subsystem]]
name = 'drivers'
paths = ['drivers/']
mode = 'moderated'
`

// A stubSite is a bot on the stub kernel that has had a series in each state.
type stubSite struct {
	url, state, database string
	tree                 *lab.Repo
	// shadowed is the commit of a series in shadow mode, and shadowedID is that of its mail.
	shadowed, shadowedID string
}

func newStubSite(t *testing.T, database string) *stubSite {
	r, inbox, smtp, dir, address := lab.Stub(t), lab.NewMailbox(t), lab.NewSMTP(t, false), t.TempDir(), lab.FreeAddress(t)
	remote := lab.Clone(t, r.Dir)
	server := lab.ServeGit(t, remote)
	settings := lab.Config(t, dir, r.Dir, fmt.Sprintf("pull_hosts = [%q]\ndatabase = %q", server.Host, database),
		fmt.Sprintf("[build]\ncache = %q\n[policy]\nwait_for_parts = '0s'\nunknown_recipients = 3", dir+"/cache"),
		fmt.Sprintf("[web]\nlisten = %q\nurl = 'http://%[1]s/ci/kvet/'\n[[watch]]\nwarm = false\nurl = %q", address, remote.Dir),
		inbox.Settings(), smtp.Settings(), stubSubsystems)
	post := func(commit string, options ...string) []string {
		return r.Mails("master", commit, append(options, "--to=list@example.org")...)
	}
	const entry = "arch/x86/entry.S"
	slip := func(file string) lab.Edit { return lab.Append(file, `asm("ret; nop");`+"\n") }

	site := &stubSite{url: "http://" + address + "/ci/kvet", database: database, state: dir + "/state", tree: r}
	inbox.Post(post(r.Commit("master", "core: Muted", slip("kernel/math.c")))...)
	site.shadowed = r.Commit("master", "x86: Shadowed", lab.Replace(entry, `^\tENDBR\n`, ""),
		lab.Create("arch/m68k/setup.c", "int spare;\n"), lab.Append("kernel/limit.c", "/* A comment. */\n"))
	shadowed := post(site.shadowed, "--cc=arch-owner@example.org")[0]
	site.shadowedID = strings.Trim(lab.ID(t, shadowed), "<>")
	inbox.Post(shadowed)
	repaired := r.Commit(r.Commit("master", "core: Warned", slip("kernel/box.c")), "core: Repair it", lab.Replace("kernel/box.c", `^asm.*\n`, ""))
	inbox.Post(post(repaired)...)
	inbox.Post(post(r.Commit("master", "core: Held", slip("kernel/idle.c")), "--cc=a@example.org", "--cc=b@example.org")...)
	inbox.Post(post(r.Commit("master", "drivers: Moderated", slip("drivers/driver.c")))...)
	inbox.Post(post(r.Commit(r.Commit("master", "core: Incomplete", slip("kernel/whole.c")), "core: Lost", slip("kernel/table.c")))[0])
	failed := post(r.Commit("master", "core: Failed", slip("kernel/table.c")))[0]
	inbox.Post(strings.NewReplacer("= HOOK", "= OTHER", "\nindex ", "\nindex f").Replace(failed))
	for _, version := range []string{"1", "2"} {
		inbox.Post(post(r.Commit("master", "core: Superseded", lab.Append("kernel/caller.c", "int spare"+version+";\n")), "-v"+version)...)
	}
	remote.Git("tag", "for-pull", remote.Commit("master", "core: A pulled change", slip("kernel/pasted.c")))
	inbox.Post(remote.PullRequest(server.URL, "core: Pulled", "for-pull"))
	for day, edits := range []patch{{lab.Append(entry, "\tnop\n")}, {slip("kernel/limit.c")}, {lab.Append(entry, "\tnop\n")}} {
		remote.Git("tag", fmt.Sprint("next-2026010", day+1), remote.Commit("master", "A change\n\nAcked-by: <arch-owner@example.org>", edits...))
		serveOnce(t, settings)
	}
	// This is what "#kvet mute" leaves. The command itself would need a key in the DNS.
	site.change(t, func(tx *store.Tx) {
		tx.Decisions().Record(store.Muted, store.Decision{About: tx.Reviews().Peek(1).LineageKey(), Value: "yes"})
	})
	lab.Start(t, lab.Command("", "kvet", "serve", "--config", settings), address, syscall.SIGTERM)
	return site
}

// change writes to the bot's store.
func (s *stubSite) change(t *testing.T, work func(*store.Tx)) {
	db, err := store.Open(t.Context(), s.database, s.state)
	lab.Must(t, err)
	defer db.Close()
	lab.Must(t, db.Do(t.Context(), work))
}

// addDays stores more scans than the chart has room for.
func addDays(tx *store.Tx) {
	for day := range 50 {
		r := &store.Review{Kind: store.Scan, State: store.Faulty, Title: time.Date(2026, 2, 1+day, 0, 0, 0, 0, time.UTC).Format("next-20060102")}
		tx.Reviews().Save(r)
		var findings []rules.Finding
		for n := range 1 + day%12 {
			findings = append(findings, rules.Finding{ID: fmt.Sprint(n), Severity: rules.Error})
		}
		tx.Reviews().SaveReport(r.ID, &report.Report{Findings: findings, Fixed: findings[:day%3%len(findings)]})
	}
}

// addWork stores a backlog, and the progress of a worker that is at it.
func addWork(tx *store.Tx) {
	const tree = "linux-next"
	day := store.Tag{Name: "next-20260103"}
	left := []report.Leftover{{Files: []string{"kernel/box.c", "kernel/math.c"}}}
	tx.Backlogs().Save(&store.Backlog{Backlog: report.Backlog{Left: left}, Tree: tree, Day: day})
	work := tx.Chores().Get(tree)
	work.Holder = "another machine"
	work.Chore = store.WorkOffBacklog
	work.Day = day
	work.Due = time.Now().Add(time.Hour)
	work.Progress = store.ProgressOf(compare.Progress{Stage: "compiling what has changed", Done: 1200, Total: 4800, Left: 95 * time.Minute})
	tx.Chores().Save(tree, work)
}

// applies checks that git takes the diff on top of the shadowed series.
func (s *stubSite) applies(diff string) {
	s.tree.Git("read-tree", s.shadowed)
	s.tree.Pipe(diff, "apply", "--cached")
}

func TestPagesInEveryState(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles, and starts a browser")
	}
	t.Run("sqlite", func(t *testing.T) { visitEveryState(t, newStubSite(t, "")) })
	t.Run("postgres", func(t *testing.T) { visitEveryState(t, newStubSite(t, lab.Postgres(t))) })
}

func visitEveryState(t *testing.T, site *stubSite) {
	b := newBrowser(t)
	b.open(site.url)
	b.look("states", "core: Pulled pull request", "withheld", "warnings", " UTC")
	for _, c := range []struct {
		title string
		shows []string
	}{
		{"Muted", []string{"faulty muted", "missing int3", "sent Re: [PATCH] core: Muted"}},
		{"Warned", []string{"warnings not answered: 1 warning, but core has asked only for errors", "repaired by patch 2", "Not mailed: core has"}},
		{"Held", []string{"held until the operator approves it", "missing int3"}},
		{"Moderated", []string{"withheld a subsystem"}},
		{"Incomplete", []string{"incomplete gave up", "lacks number 2"}},
		{"Failed", []string{"failed", "no verdict", "does not apply", "kernel/table.c"}},
		{"Pulled", []string{"(pull request)", "Caused by", "core: A pulled change", "kernel/pasted.c\ncompiled x86-64", "Re: [GIT PULL]"}},
		{"Superseded", []string{"superseded v2", "There is a newer version"}},
	} {
		b.open(site.url)
		b.follow(fmt.Sprintf("(//a[contains(., ': %s')])[last()]", c.title))
		b.look(strings.ToLower(c.title), c.shows...)
	}
	b.follow("//a[.='a newer version']")
	b.look("clean", "core: Superseded (v2)", "clean nothing to report", "kernel/caller.c\ncompiled x86-64 allmodconfig\ncompiled i386 allmodconfig\nin kernel/caller.o")

	b.follow("//nav/a[.='linux-next']")
	b.look("days", "linux-next by day", "2026-01-02", "2026-01-03", "1 new, 0 fixed")
	b.follow("//a[.='next-20260102']")
	b.look("day", "New findings", "Caused by", "linux-next: sls error")
	b.follow("//nav/a[.='Subsystems']")
	b.look("modes", "would have said", "#kvet opt-in X86 ARCHITECTURE public", "to bot@example.org", "Rules in its mail: build")
	b.open(site.url + "/no/such/page")
	b.look("missing", "No such page")

	b.search("Link: lore.kernel.org/r/" + site.shadowedID)
	b.look("found", "x86: Shadowed")
	b.follow("//a[.='x86: Shadowed']")
	b.look("shadow", "What was compiled", "not checked not built for x86-64", "only comments", "is a guess",
		"To: \"Patch Author\" <author@example.org>", "Cc: list@example.org, arch-owner@example.org", "To reproduce", "#kvet opt-in X86 ARCHITECTURE private")
	site.applies(b.copyToLastCharacter(".diff"))
	site.applies(fetch(t, "GET", b.evaluate("document.querySelector('.fix a[href*=fix]').href"), ""))
	site.applies(fetch(t, "GET", b.evaluate("document.querySelector('.mail a').href"), ""))
	b.follow("//a[.='The raw diff']")
	site.applies(b.copyToLastCharacter("body"))
	b.open(site.url + "/subsystems/")

	site.change(t, addWork)
	b.follow("//nav/a[.='linux-next']")
	b.look("progress", "2 files in the backlog", "working off the backlog at next-20260103: compiling what has changed, 1200 of 4800, about 1 h 35 min left")
	lab.Equal(t, "the bar", b.evaluate("String(document.querySelector('progress').position)"), "0.25")
	lab.Contains(t, strings.Join(strings.Fields(fetch(t, "GET", site.url+"/api/next", "")), ""), `"done":1200,"total":4800,"seconds_left":5700`)

	site.change(t, addDays)
	lab.Eventually(t, "the days to be listed", func() bool { return strings.Contains(fetch(t, "GET", site.url+"/next", ""), "2026-03-22") })
	b.follow("//nav/a[.='linux-next']")
	b.look("weeks", "2026-02-06", "2026-03-22")
	b.follow("//a[.='Older']")
	b.look("older", "2026-01-02", "2026-02-05", "Newest")
}
