package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

const x86 = "[[subsystem]]\nname = 'x86'\npaths = ['arch/x86/']\nmaintainers = ['x86-owner@example.org']\nmode = 'public'\n"

// An acked commit does not depend on who the real maintainers are.
const acked = "\n\nAcked-by: <x86@kernel.org>"

func cacheSetting(t testing.TB) string { return fmt.Sprintf("[build]\ncache = %q\n", lab.Cache(t)) }

func serveOnce(t testing.TB, settings string) {
	t.Helper()
	if o := lab.Kvet(t, "", "serve", "--config", settings, "--once"); o.Status != 0 {
		t.Fatalf("exit status %d:\n%s", o.Status, o.Stderr)
	}
}

func status(t testing.TB, settings string) *service.Status {
	t.Helper()
	return lab.JSON[service.Status](t, lab.Kvet(t, "", "status", "--config", settings, "--format", "json", "-n", "1000"))
}

// background starts kvet, and kills it when the test ends.
func background(t testing.TB, log string, args ...string) *exec.Cmd {
	cmd := lab.Command("", append([]string{"kvet"}, args...)...)
	out, err := os.OpenFile(log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	lab.Must(t, err)
	defer out.Close()
	cmd.Stderr = out
	lab.Must(t, cmd.Start())
	t.Cleanup(func() { kill(cmd) })
	return cmd
}

func kill(cmd *exec.Cmd) {
	if cmd.Process.Signal(syscall.SIGKILL) == nil {
		_ = cmd.Wait()
	}
}

func TestServeEndToEnd(t *testing.T) {
	r, archive, dovecot, smtp := probeKernel(t), lab.NewArchive(t), lab.NewDovecot(t), lab.NewSMTP(t, false)
	settings := lab.Config(t, t.TempDir(), r.Dir, "", cacheSetting(t), archive.Settings(), dovecot.Settings(), smtp.Settings(), x86)
	docs := r.Commit("master", "docs: A line", lab.Append("README", "x\n"))
	listed := r.Mails("master", r.Commit(docs, "x86: A bare return"+acked, bareReturn), "--cover-letter", "--to=list@example.org")
	direct := r.Mails("master", r.Commit("master", "x86: A pointer"+acked, dropEndbr, pointAtIt), "--to=bot@example.org")
	clean := r.Mails("master", r.Commit("master", "x86: A good pointer"+acked, pointAtIt), "--to=list@example.org")
	archive.Post(listed[2], clean[0], listed[0], listed[1])
	dovecot.Post("This is no mail.\n", direct[0], listed[2])
	serveOnce(t, settings)
	serveOnce(t, settings)

	replies := map[string]lab.Received{}
	for _, m := range smtp.Received() {
		replies[m.Header.Get("In-Reply-To")] = m
	}
	lab.Equal(t, "replies", fmt.Sprint(len(smtp.Received()), len(replies)), "2 2")
	first, second := replies[lab.ID(t, listed[2])], replies[lab.ID(t, direct[0])]
	lab.Equal(t, "thread", strings.Fields(first.Header.Get("References")), []string{lab.ID(t, listed[0]), lab.ID(t, listed[2])})
	lab.Equal(t, "subject", first.Header.Get("Subject"), "Re: [PATCH 2/2] x86: A bare return")
	lab.Equal(t, "recipients", fmt.Sprint(first.To, second.To), "[author@example.org list@example.org x86-owner@example.org] [author@example.org x86-owner@example.org]")
	lab.Contains(t, first.Body, "missing int3 after ret", "+\tRET")
	lab.Contains(t, second.Body, "relocation to !ENDBR: probe_entry")
	s := status(t, settings)
	lab.Equal(t, "clean, and unreadable", fmt.Sprint(s.States[store.Clean], len(s.Unreadable)), "1 1")

	// The reply's command reproduces it, by link and by Message-ID.
	id := strings.Trim(lab.ID(t, listed[1]), "<>")
	for _, args := range [][]string{{archive.URL() + "/" + id + "/T/#u"}, {"--archive", archive.URL(), id}} {
		lab.Equal(t, "from the archive", digest(reportOf(t, runCheck(t, r.Dir, args...))), bareReturnAt(2, "probe_64.S:6", " with fix"))
	}
}

// TestOperatorsCommands follows docs/operating.md through a refused mail, a backup and a restore.
func TestOperatorsCommands(t *testing.T) {
	r, inbox, smtp, dir := lab.Toy(t), lab.NewMailbox(t), lab.NewSMTP(t, false), t.TempDir()
	build := fmt.Sprintf("[build]\ncache = %q", dir+"/cache")
	settings := lab.Config(t, dir, r.Dir, "", build, inbox.Settings(), smtp.Settings(), "[[subsystem]]\nentry = 'ARM64 PORT'\nmode = 'public'")
	run := func(line string, wantStatus int, want string) {
		t.Helper()
		o := lab.Kvet(t, dir, strings.Fields(line)...)
		lab.Equal(t, line+": "+o.Stderr, o.Status, wantStatus)
		lab.Contains(t, o.Stdout+o.Stderr, want)
	}
	inbox.Post(r.Mails("master", r.Commit("master", "a", lab.Append("arch/arm64/kernel/ftrace.c", "x\n")), "--to=list@example.org")...)
	smtp.Trouble(func(stage string) error { return map[string]error{"data": lab.Code(554)}[stage] })
	run("serve --once", 2, "554")
	smtp.Trouble(nil)
	run("backup saved.db", 0, "")
	lab.Must(t, os.RemoveAll(dir+"/state"))
	run("restore missing.db", 2, "no such file")
	run("restore saved.db", 0, "emergency stop is on")
	run("outbox --state held", 0, "554")
	run("outbox retry 2", 2, "no mail 2")
	run("outbox retry", 0, "1 mail will be tried again")
	run("serve --once", 0, "")
	lab.Equal(t, "sent while stopped", len(smtp.Received()), 0)
	run("outbox resume", 0, "")
	run("serve --once", 0, "sent")
	lab.Equal(t, "sent", len(smtp.Received()), 1)
	run("outbox stop", 0, "")
	lab.Equal(t, "stopped", status(t, settings).Stopped, true)
}

func TestFaultOnlyOnNext(t *testing.T) {
	r, inbox, smtp := probeKernel(t), lab.NewMailbox(t), lab.NewSMTP(t, false)
	remote := t.TempDir()
	lab.Run(t, "", "git", "clone", "-q", "--bare", "--shared", r.Dir, remote)
	lab.Run(t, remote, "git", "tag", "next-20260101", r.Commit("master", "another tree", dropEndbr))
	settings := lab.Config(t, t.TempDir(), r.Dir, "", cacheSetting(t), inbox.Settings(), smtp.Settings(), x86, fmt.Sprintf("[[watch]]\nurl = %q", remote))
	inbox.Post(r.Mails("master", r.Commit("master", "x86: A pointer"+acked, pointAtIt), "--to=list@example.org")...)
	serveOnce(t, settings)
	lab.Contains(t, smtp.Received()[0].Body, "relocation to !ENDBR: probe_entry+0x0 (only on next-20260101)")
}

func TestServeNeedsASandbox(t *testing.T) {
	r, inbox, smtp, dir := probeKernel(t), lab.NewMailbox(t), lab.NewSMTP(t, false), t.TempDir()
	lab.Must(t, os.Chmod(lab.Write(t, dir+"/bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1\n"), 0o755))
	t.Setenv("PATH", dir+"/bin:"+os.Getenv("PATH"))
	inbox.Post(r.Mails("master", r.Commit("master", "a"+acked, bareReturn), "--to=list@example.org")...)
	build := cacheSetting(t) + "kconfig = ['allnoconfig']\n"
	o := lab.Kvet(t, "", "serve", "--once", "--config", lab.Config(t, dir, r.Dir, "", build, inbox.Settings(), smtp.Settings(), x86))
	lab.Contains(t, fmt.Sprint(o.Status, o.Stderr), "2kvet: the sandbox does not work here", "no namespaces")
	settings := lab.Config(t, dir, r.Dir, "", build+"run_untrusted_code_without_a_sandbox = true", inbox.Settings(), smtp.Settings(), x86)
	serveOnce(t, settings)
	done := status(t, settings).Reviews[0]
	lab.Equal(t, done.Reason, done.Rules, []string{"sls"})
}

func TestWorkersShareAQueue(t *testing.T) {
	const series = 30
	r, inbox, smtp, dir := probeKernel(t), lab.NewMailbox(t), lab.NewSMTP(t, false), t.TempDir()
	top := fmt.Sprintf("database = %q", lab.Postgres(t))
	const rest = "[build]\nkconfig = ['allnoconfig']\n[web]\nlisten = 'off'\n[policy]\nmails_per_recipient_per_day = 100\n"
	settings := lab.Config(t, dir, r.Dir, top, inbox.Settings(), smtp.Settings(), x86, rest)
	workerSettings := lab.Config(t, dir+"/worker", r.Dir, top, x86, rest) // with no mail accounts
	for n := range series {
		inbox.Post(r.Mails("master", r.Commit("master", fmt.Sprint("slip ", n, acked), bareReturn, lab.Append(asmFile, fmt.Sprintf("/* %d */\n", n))), "--to=list@example.org")...)
	}
	background(t, dir+"/serve.log", "serve", "--no-worker", "--config", settings)
	var workers []*exec.Cmd
	for n := range 3 {
		cache := fmt.Sprint(dir, "/cache", n)
		lab.Must(t, os.Mkdir(cache, 0o755))
		lab.Must(t, os.MkdirAll(lab.Cache(t)+"/index", 0o755))
		lab.Must(t, os.Symlink(lab.Cache(t)+"/index", cache+"/index")) // only to save time
		workers = append(workers, background(t, cache+".log", "worker", "--config", workerSettings, "--cache", cache))
	}
	lab.Eventually(t, "the first worker to build", func() bool {
		return strings.Contains(lab.Read(t, dir+"/cache0.log"), "reviewing") && lab.Command("", "pgrep", "-P", fmt.Sprint(workers[0].Process.Pid), "bwrap").Run() == nil
	})
	kill(workers[0])
	lab.Eventually(t, "all replies", func() bool { return len(smtp.Received()) >= series })
	answered := map[string]bool{}
	for _, m := range smtp.Received() {
		answered[m.Header.Get("In-Reply-To")] = true
	}
	s := status(t, settings)
	lab.Equal(t, "reviewed, answered and still to send", fmt.Sprint(s.States[store.Faulty], len(answered), len(smtp.Received()), s.Outbox[store.Pending]), "30 30 30 0")
	lab.Contains(t, lab.Read(t, dir+"/serve.log"), "a worker was lost")
	lab.Contains(t, lab.Read(t, dir+"/cache1.log"), "reviewing")
	lab.Contains(t, lab.Read(t, dir+"/cache2.log"), "reviewing")
}
