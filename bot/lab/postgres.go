package lab

import (
	"net"
	"path/filepath"
	"syscall"
	"testing"
)

// A PostgresServer is a real PostgreSQL.
type PostgresServer struct {
	// URL is that of a database that starts empty.
	URL string

	bin, dir, address string
	halt              func()
	t                 testing.TB
}

// Postgres starts a server, and returns its URL.
func Postgres(t testing.TB) string { return NewPostgres(t).URL }

// NewPostgres starts one.
func NewPostgres(t testing.TB) *PostgresServer {
	skipIfShort(t, "PostgreSQL")
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is well formed
	if len(programs) == 0 {
		t.Fatal("PostgreSQL is not installed; make test installs it")
	}
	p := &PostgresServer{bin: programs[len(programs)-1], dir: OpenDir(t), address: FreeAddress(t), t: t}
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

func (p *PostgresServer) start() {
	host, port, _ := net.SplitHostPort(p.address)
	server := Unprivileged(Command(p.dir, p.bin+"/postgres", "-F", "-D", "data", "-k", p.dir, "-h", host, "-p", port))
	p.halt = Start(p.t, server, p.address, syscall.SIGQUIT)
	Eventually(p.t, "PostgreSQL", func() bool { return Command(p.dir, p.bin+"/pg_isready", "-h", host, "-p", port).Run() == nil })
}
