package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

// A saboteur stands between the bot and its servers.
type saboteur struct {
	mu     sync.Mutex
	random *rand.Rand
	calm   atomic.Bool
	done   map[string]int
}

func (s *saboteur) intN(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

// decides reports whether to do the harm this time, and counts it.
func (s *saboteur) decides(harm string, oneIn int) bool {
	if s.calm.Load() || s.intN(oneIn) > 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done[harm]++
	return true
}

// proxy passes connections on, but drops or stalls some after a random number of bytes from the server.
func (s *saboteur) proxy(t *testing.T, protocol, server string) string {
	l := lab.Listen(t)
	serve := func(client net.Conn) {
		defer client.Close()
		if protocol == "HTTP" && s.decides("HTTP 4xx or 5xx", 12) {
			_ = (&http.Response{StatusCode: []int{403, 429, 500, 503}[s.intN(4)], ProtoMajor: 1, ProtoMinor: 1}).Write(client)
			return
		}
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		gone := make(chan struct{})
		go func() {
			_, _ = io.Copy(upstream, client)
			_ = upstream.Close()
			close(gone)
		}()
		switch limit := int64(s.intN(3000)); {
		case s.decides(protocol+" dropped", 8):
			_, _ = io.CopyN(client, upstream, limit)
		case s.decides(protocol+" stalled", 10):
			_, _ = io.CopyN(client, upstream, limit)
			<-gone
		default:
			_, _ = io.Copy(client, upstream)
		}
	}
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			go serve(client)
		}
	}()
	return l.Addr().String()
}

// smallDisk returns a directory on a small file system of its own, and the command that runs a program
// where that is mounted. No privilege is needed.
func smallDisk(t *testing.T) (dir, fromOutside string, enter []string) {
	dir = t.TempDir()
	holder := lab.Command("", "unshare", "-Urm", "sh", "-c", `mount -t tmpfs -o size=48m none "$0" && touch "$0/ready" && exec sleep infinity`, dir)
	lab.Must(t, holder.Start())
	t.Cleanup(func() { kill(holder) })
	fromOutside = fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
	lab.Eventually(t, "the small disk", func() bool { return os.Remove(fromOutside+"/ready") == nil })
	return dir, fromOutside, []string{"nsenter", "-t", fmt.Sprint(holder.Process.Pid), "-U", "-m", "--preserve-credentials"}
}

var (
	faultKills = flag.Int("faults.kills", 12, "how often TestFaults kills the bot")
	faultSeed  = flag.Uint64("faults.seed", 1, "the seed of TestFaults")
)

// TestFaults runs on the toy kernel, so that the kills fall on the handling of mail and not into long builds.
func TestFaults(t *testing.T) {
	kills := *faultKills
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			c := newFaultRun(t, *faultSeed, database == "postgres")
			for round := range kills {
				c.disturb(round, kills)
			}
			took := c.finish()
			summary := c.checkReplies()
			c.mu.Lock()
			defer c.mu.Unlock()
			t.Logf("%d kills, %v\n%s; all done %v after the last restart", kills, c.done, summary, took.Round(time.Second))
		})
	}
}

// A faultRun is a bot, its servers, and a saboteur between them.
type faultRun struct {
	*saboteur
	t        *testing.T
	tree     *lab.Repo
	archive  *lab.Archive
	dovecot  *lab.Dovecot
	smtp     *lab.SMTP
	postgres *lab.PostgresServer // nil for SQLite
	disk     string
	enter    []string // runs a program where the disk is mounted
	settings string
	faulty   int // the series posted so far
}

func newFaultRun(t *testing.T, seed uint64, postgres bool) *faultRun {
	c := &faultRun{
		saboteur: &saboteur{random: rand.New(rand.NewPCG(seed, 0)), done: map[string]int{}},
		t:        t,
		tree:     lab.Toy(t),
		archive:  lab.NewArchive(t),
		dovecot:  lab.NewDovecot(t),
		smtp:     lab.NewSMTP(t, false),
	}
	c.smtp.Trouble(c.answerSMTP)
	var state string
	state, c.disk, c.enter = smallDisk(t)
	top := fmt.Sprintf("state = %q\npoll = '200ms'\nnetwork_timeout = '2s'\n", state)
	if postgres {
		c.postgres = lab.NewPostgres(t)
		top += fmt.Sprintf("database = %q", c.postgres.URL)
	}
	c.settings = lab.Config(t, t.TempDir(), c.tree.Dir, top,
		strings.Replace(c.archive.Settings(), c.archive.Address, c.proxy(t, "HTTP", c.archive.Address), 1),
		strings.Replace(c.dovecot.Settings(), c.dovecot.Address, c.proxy(t, "IMAP", c.dovecot.Address), 1),
		strings.Replace(c.smtp.Settings(), c.smtp.Address, c.proxy(t, "SMTP", c.smtp.Address), 1),
		"[[subsystem]]\nentry = 'ARM64 PORT'\nmode = 'public'",
		"[web]\nlisten = 'off'",
		"[policy]\nmails_per_day = 9999\nmails_per_recipient_per_day = 9999")
	return c
}

func (s *saboteur) answerSMTP(stage string) error {
	isRecipient := strings.HasPrefix(stage, "rcpt")
	switch {
	case isRecipient && s.decides("RCPT 4xx", 10):
		return lab.Code(450)
	case isRecipient && s.decides("RCPT 5xx", 30):
		return lab.Code(550)
	case !isRecipient && s.decides("SMTP 4xx", 25):
		return lab.Code(451)
	case !isRecipient && s.decides("SMTP 5xx", 25):
		return lab.Code(554)
	case stage == "data" && s.decides("SMTP accepted and hung up", 25):
		return lab.ErrHangUp
	}
	return nil
}

func (c *faultRun) kvet(args ...string) *exec.Cmd {
	return lab.Command("", slices.Concat(c.enter, []string{"kvet"}, args, []string{"--config", c.settings})...)
}

func (c *faultRun) serve() *exec.Cmd {
	bot := c.kvet("serve")
	lab.Must(c.t, bot.Start())
	return bot
}

// disturb starts the bot, does this round's harm, and kills it.
func (c *faultRun) disturb(round, rounds int) {
	defer kill(c.serve())
	if round%2 == 0 {
		c.postSeries(round, round == rounds/4*2)
	}
	step := round % 12
	switch {
	case step == 5 && c.decides("UIDVALIDITY changed", 1):
		c.dovecot.Renumber()
	case step == 7 && c.decides("disk filled", 1):
		lab.Fails(c.t, os.WriteFile(c.disk+"/ballast", make([]byte, 49<<20), 0o644), "no space left")
	case step == 9:
		lab.Must(c.t, os.Remove(c.disk+"/ballast"))
	case step%6 == 4 && c.postgres != nil && c.decides("PostgreSQL restarted", 1):
		c.pause()
		c.postgres.Restart()
		defer kill(c.serve()) // a second one, which races the first for the lock
	}
	c.pause()
}

func (c *faultRun) pause() { time.Sleep(time.Duration(c.intN(1200)) * time.Millisecond) }

// postSeries sends one patch of a faulty series to the mailbox, and the other to the list.
func (c *faultRun) postSeries(n int, newEpoch bool) {
	docs := c.tree.Commit("master", fmt.Sprint("docs ", n), lab.Append("Documentation/trace/index.rst", fmt.Sprintln(n)))
	slip := c.tree.Commit(docs, fmt.Sprint("slip ", n), lab.Append("arch/arm64/kernel/ftrace.c", fmt.Sprintln(n)))
	mails := c.tree.Mails("master", slip, "--to=list@example.org")
	c.faulty++
	if c.faulty%2 == 0 {
		slices.Reverse(mails)
	}
	c.dovecot.Post(mails[0])
	if newEpoch && c.decides("epoch rolled over", 1) {
		c.archive.RollOver(mails[1])
	} else {
		c.archive.Post(mails[1])
	}
}

func (c *faultRun) outbox() (mails []store.Mail) {
	lab.Must(c.t, json.Unmarshal([]byte(lab.Output(c.t, c.kvet("outbox", "-n", "9999", "--format", "json"))), &mails))
	return mails
}

// finish leaves the bot in peace, with an operator who retries what was refused, until all is answered.
func (c *faultRun) finish() (took time.Duration) {
	_ = os.Remove(c.disk + "/ballast") // if it is there
	c.calm.Store(true)
	lab.Output(c.t, c.kvet("status")) // by when PostgreSQL has noticed the last death
	start := time.Now()
	defer kill(c.serve())
	lab.Eventually(c.t, "every reply to be sent or uncertain", func() bool {
		time.Sleep(time.Second)
		lab.Output(c.t, c.kvet("outbox", "retry"))
		unsettled := func(m store.Mail) bool { return m.State != store.Sent && m.State != store.Uncertain }
		return len(slices.DeleteFunc(c.outbox(), unsettled)) >= c.faulty
	})
	return time.Since(start)
}

// checkReplies compares the outbox with what the server has got.
func (c *faultRun) checkReplies() (summary string) {
	t := c.t
	received := map[string][]string{} // by Message-ID
	answered := map[string]bool{}
	for _, m := range c.smtp.Received() {
		id := strings.Trim(m.Header.Get("Message-Id"), "<>")
		received[id] = append(received[id], m.To...)
		for _, address := range m.To {
			key := m.Header.Get("In-Reply-To") + " to " + address
			if answered[key] {
				t.Errorf("the reply to %s came twice", key)
			}
			answered[key] = true
		}
	}
	outbox := c.outbox()
	lab.Equal(t, "replies", len(outbox), c.faulty)
	uncertain := 0
	for _, m := range outbox {
		if m.State == store.Uncertain {
			uncertain++
			continue
		}
		reachedOrRefused := slices.Concat(received[m.MessageID], m.Refused)
		lab.Equal(t, "the recipients of "+m.Subject, slices.Sorted(slices.Values(reachedOrRefused)), slices.Sorted(slices.Values(m.Recipients)))
	}
	return fmt.Sprintf("%d series: %d sent, %d uncertain, %d received", c.faulty, len(outbox)-uncertain, uncertain, len(received))
}
