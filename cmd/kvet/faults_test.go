package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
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

func TestFaults(t *testing.T) { faultCampaign(t, 1, 12) }

// faultCampaign runs on the toy kernel, so that the kills fall on the handling of mail and not into long builds.
func faultCampaign(t *testing.T, seed uint64, kills int) {
	s := &saboteur{random: rand.New(rand.NewPCG(seed, 0)), done: map[string]int{}}
	r, archive, dovecot, smtp, dir := lab.Toy(t), lab.NewArchive(t), lab.NewDovecot(t), lab.NewSMTP(t, false), t.TempDir()
	smtp.Trouble(func(stage string) error {
		switch {
		case s.decides("SMTP 4xx", 25):
			return lab.Code(451)
		case stage == "mail" && s.decides("SMTP 5xx", 20):
			return lab.Code(554)
		case stage == "data" && s.decides("SMTP accepted and hung up", 25):
			return lab.ErrHangUp
		}
		return nil
	})
	state, disk, enter := smallDisk(t)
	settings := lab.Config(t, dir, r.Dir, fmt.Sprintf("state = %q\npoll = '200ms'\nnetwork_timeout = '2s'", state),
		strings.Replace(archive.Settings(), archive.Address, s.proxy(t, "HTTP", archive.Address), 1),
		strings.Replace(dovecot.Settings(), dovecot.Address, s.proxy(t, "IMAP", dovecot.Address), 1),
		strings.Replace(smtp.Settings(), smtp.Address, s.proxy(t, "SMTP", smtp.Address), 1),
		"[[subsystem]]\nentry = 'ARM64 PORT'\nmode = 'public'\n[web]\nlisten = 'off'\n[policy]\nmails_per_day = 9999\nmails_per_recipient_per_day = 9999")
	inside := func(args ...string) *exec.Cmd {
		return lab.Command("", append(append(enter, "kvet"), append(args, "--config", settings)...)...)
	}
	guilty := map[string]int{}
	for n := range kills {
		bot := inside("serve")
		lab.Must(t, bot.Start())
		if n%2 == 0 {
			docs := r.Commit("master", fmt.Sprint("docs ", n), lab.Append("Documentation/trace/index.rst", fmt.Sprintln(n)))
			mails := r.Mails("master", r.Commit(docs, fmt.Sprint("slip ", n), lab.Append("arch/arm64/kernel/ftrace.c", fmt.Sprintln(n))), "--to=list@example.org")
			guilty[lab.ID(t, mails[1])] = 0
			dovecot.Post(mails[n/2%2])
			if n == kills/4*2 && s.decides("epoch rolled over", 1) {
				archive.RollOver(mails[1-n/2%2])
			} else {
				archive.Post(mails[1-n/2%2])
			}
		}
		if n%12 == 5 && s.decides("UIDVALIDITY changed", 1) {
			dovecot.Renumber()
		}
		if n%12 == 7 && s.decides("disk filled", 1) {
			lab.Fails(t, os.WriteFile(disk+"/ballast", make([]byte, 49<<20), 0o644), "no space left")
		} else if n%12 == 9 {
			lab.Must(t, os.Remove(disk+"/ballast"))
		}
		time.Sleep(time.Duration(s.intN(1200)) * time.Millisecond)
		kill(bot)
	}
	_ = os.Remove(disk + "/ballast") // if it is there
	s.calm.Store(true)
	start, bot := time.Now(), inside("serve")
	lab.Must(t, bot.Start())
	defer kill(bot)
	count := func(state store.MailState) int {
		return strings.Count(lab.Output(t, inside("outbox", "-n", "9999", "--format", "json", "--state", string(state))), `"message_id"`)
	}
	lab.Eventually(t, "every reply to be sent or held", func() bool { return count(store.Sent)+count(store.Uncertain) >= len(guilty) })
	took, sent, held := time.Since(start), count(store.Sent), count(store.Uncertain)
	for _, m := range smtp.Received() {
		if guilty[m.Header.Get("In-Reply-To")]++; guilty[m.Header.Get("In-Reply-To")] > 1 {
			t.Errorf("%s was answered twice", m.Header.Get("In-Reply-To"))
		}
	}
	if got := len(smtp.Received()); sent+held != len(guilty) || got < sent {
		t.Errorf("%d series, %d sent, %d held, %d received", len(guilty), sent, held, got)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Logf("%d kills, %v\n%d series: %d sent, %d held for the operator, %d received; all done %v after the last restart",
		kills, s.done, len(guilty), sent, held, len(smtp.Received()), took.Round(time.Second))
}
