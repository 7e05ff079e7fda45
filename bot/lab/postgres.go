package lab

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A PostgresServer is a real PostgreSQL.
type PostgresServer struct {
	// URL is that of a database that starts empty.
	URL string

	bin, dir, address string
	setting           string
	halt              func()
	t                 testing.TB
}

// Postgres starts a server, and returns its URL.
func Postgres(t testing.TB) string { return NewPostgres(t).URL }

// NewPostgres starts one that does not wait for the disk.
func NewPostgres(t testing.TB) *PostgresServer { return newPostgres(t, "fsync=off") }

// NewDurablePostgres starts one with the settings of a real one, for measuring.
func NewDurablePostgres(t testing.TB) *PostgresServer { return newPostgres(t, "fsync=on") }

func newPostgres(t testing.TB, setting string) *PostgresServer {
	skipIfShort(t, "PostgreSQL")
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is well formed
	if len(programs) == 0 {
		t.Fatal("PostgreSQL is not installed; make test installs it")
	}
	p := &PostgresServer{bin: programs[len(programs)-1], dir: OpenDir(t), address: FreeAddress(t), setting: setting, t: t}
	p.URL = "postgres://kvet@" + p.address + "/postgres?sslmode=disable"
	Output(t, Unprivileged(Command(p.dir, p.bin+"/initdb", "--no-sync", "-A", "trust", "-U", "kvet", "-E", "UTF8", "--locale", "C", "data")))
	p.start()
	return p
}

// Restart stops the server as a crash would, and starts it again.
func (p *PostgresServer) Restart() {
	p.halt()
	p.start()
}

// CPUTime returns what all the server's processes have used so far.
func (p *PostgresServer) CPUTime() time.Duration {
	const tick = 10 * time.Millisecond
	server, _, _ := strings.Cut(Read(p.t, p.dir+"/data/postmaster.pid"), "\n")
	var used time.Duration
	for _, pid := range append(strings.Fields(Run(p.t, "", "pgrep", "-P", server)), server) {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		if err != nil {
			continue // it has ended, and counts for its parent
		}
		// These are its user and system time, and those of its children that have ended.
		for _, field := range strings.Fields(string(stat))[13:17] {
			ticks, err := strconv.Atoi(field)
			Must(p.t, err)
			used += time.Duration(ticks) * tick
		}
	}
	return used
}

func (p *PostgresServer) start() {
	host, port, _ := net.SplitHostPort(p.address)
	server := Unprivileged(Command(p.dir, p.bin+"/postgres", "-c", p.setting, "-D", "data", "-k", p.dir, "-h", host, "-p", port))
	p.halt = Start(p.t, server, p.address, syscall.SIGQUIT)
	Eventually(p.t, "PostgreSQL", func() bool { return Command(p.dir, p.bin+"/pg_isready", "-h", host, "-p", port).Run() == nil })
}
