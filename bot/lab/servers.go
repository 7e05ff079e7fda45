package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// The account on every mail server of the tests.
const (
	User     = "kvet"
	Password = "sesame-7f3a"
	// Token is its OAuth2 access token.
	Token = "bearer-91c4"
)

// OpenDir returns a temporary directory that a server's own user can reach too.
func OpenDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "kvet-test-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Must(t, os.Chmod(dir, 0o777))
	return dir
}

// Unprivileged makes the command run as nobody, if the tests run as root.
func Unprivileged(cmd *exec.Cmd) *exec.Cmd {
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	return cmd
}

// skipIfShort spares go test -short the seconds that a real server takes to start.
func skipIfShort(t testing.TB, server string) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real " + server)
	}
}

// Start runs a server until the test ends or halt is called, and waits until it listens.
func Start(t testing.TB, cmd *exec.Cmd, address string, stop os.Signal) (halt func()) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	Must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	Must(t, cmd.Start())
	exited := make(chan struct{}, 1)
	go func() {
		_ = cmd.Wait() // a signal is the usual end
		exited <- struct{}{}
	}()
	halt = sync.OnceFunc(func() {
		if cmd.Process.Signal(stop) == nil {
			<-exited
		}
	})
	t.Cleanup(halt)
	Eventually(t, cmd.Path+" to listen", func() bool {
		if len(exited) > 0 {
			t.Fatalf("%s has exited:\n%s", cmd, Read(t, log.Name()))
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return halt
}

// A Certificate is a self-signed one for 127.0.0.1.
type Certificate struct {
	File   string
	Server *tls.Config
}

// NewCertificate writes one into dir, with its key as key.pem.
func NewCertificate(t testing.TB, dir string) Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	Write(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	return Certificate{
		File:   Write(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		Server: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}},
	}
}

// An Archive is a real public-inbox with one list.
type Archive struct {
	Address string
	dir     string
	t       testing.TB
}

// NewArchive starts one that cannot be searched, and is quick to post to.
func NewArchive(t testing.TB) *Archive { return newArchive(t, "basic") }

// NewSearchableArchive starts one with a full index.
func NewSearchableArchive(t testing.TB) *Archive { return newArchive(t, "full") }

func newArchive(t testing.TB, indexLevel string) *Archive {
	skipIfShort(t, "public-inbox")
	a := &Archive{FreeAddress(t), t.TempDir(), t}
	Output(t, a.command("public-inbox-init", "-V2", "-L", indexLevel, "--ng", "org.example.list", "list", filepath.Join(a.dir, "list"), a.URL(), "list@example.org"))
	Output(t, a.command("git", "config", "-f", filepath.Join(a.dir, "config"), "publicinboxmda.spamcheck", "none"))
	Start(t, a.command("public-inbox-httpd", "-W0", "-l", a.Address), a.Address, syscall.SIGKILL)
	return a
}

// URL is that of the list.
func (a *Archive) URL() string { return "http://" + a.Address + "/list" }

func (a *Archive) command(argv ...string) *exec.Cmd {
	cmd := Command(a.dir, argv...)
	cmd.Env = append(cmd.Env, "HOME="+a.dir, "PI_CONFIG="+a.dir+"/config", "PI_EMERGENCY="+a.dir+"/emergency", "ORIGINAL_RECIPIENT=list@example.org")
	return cmd
}

// Post delivers mail to the list.
func (a *Archive) Post(mails ...string) {
	for _, m := range mails {
		cmd := a.command("public-inbox-mda", "--no-precheck")
		cmd.Stdin = strings.NewReader(m)
		Output(a.t, cmd)
	}
}

// Epoch returns the directory of an epoch's repository.
func (a *Archive) Epoch(n int) string {
	return filepath.Join(a.dir, "list", "git", strconv.Itoa(n)+".git")
}

// RollOver makes public-inbox start a new epoch for the mail, as it does when one grows too large.
func (a *Archive) RollOver(m string) {
	cmd := a.command("perl", "-MPublicInbox::Config", "-MPublicInbox::InboxWritable", "-MPublicInbox::Eml", "-e", `
		my $inbox = PublicInbox::InboxWritable->new(PublicInbox::Config->new->lookup_name("list"));
		my $writer = $inbox->importer(0);
		$writer->{rotate_bytes} = 0;
		$writer->add(PublicInbox::Eml->new(do { local $/; <STDIN> })) or die "not added";
		$writer->done;`)
	cmd.Stdin = strings.NewReader(m)
	Output(a.t, cmd)
}

// A Dovecot is a real IMAP server that speaks TLS.
type Dovecot struct {
	Address, CAFile string
	dir             string
	delivered       int
	t               testing.TB
}

// NewDovecot starts one that takes Password.
func NewDovecot(t testing.TB) *Dovecot { return newDovecot(t, "plain", Password) }

// NewOAuthDovecot starts one that offers only that SASL mechanism, and takes Token.
func NewOAuthDovecot(t testing.TB, mechanism string) *Dovecot { return newDovecot(t, mechanism, Token) }

func newDovecot(t testing.TB, mechanism, secret string) *Dovecot {
	skipIfShort(t, "Dovecot")
	d := &Dovecot{Address: FreeAddress(t), dir: OpenDir(t), t: t}
	cert := NewCertificate(t, d.dir)
	d.CAFile = cert.File
	account, own := "uid=nobody gid=nogroup", ""
	if me, err := user.Current(); err == nil && os.Getuid() != 0 {
		group, err := user.LookupGroupId(me.Gid)
		Must(t, err)
		account = "uid=" + me.Uid + " gid=" + me.Gid
		own = fmt.Sprintf("default_internal_user = %s\ndefault_login_user = %[1]s\ndefault_internal_group = %s\n", me.Username, group.Name)
	}
	Output(t, Unprivileged(Command(d.dir, "mkdir", "-p", "home/Maildir/new", "home/Maildir/cur", "home/Maildir/tmp")))
	_, port, _ := net.SplitHostPort(d.Address)
	settings := Write(t, d.dir+"/dovecot.conf", own+strings.NewReplacer("DIR", d.dir, "PORT", port, "ACCOUNT", account, "MECHANISM", mechanism).Replace(`
base_dir = DIR/run
state_dir = DIR/state
log_path = /dev/stderr
info_log_path = DIR/info.log
auth_mechanisms = MECHANISM
protocols = imap
listen = 127.0.0.1
ssl_cert = <DIR/cert.pem
ssl_key = <DIR/key.pem
mail_location = maildir:~/Maildir
mail_max_userip_connections = 0
auth_failure_delay = 0
passdb {
  driver = passwd-file
  args = DIR/users
}
userdb {
  driver = static
  args = ACCOUNT home=DIR/home
}
service anvil {
  chroot =
}
service imap-login {
  chroot =
  inet_listener imap {
    port = 0
  }
  inet_listener imaps {
    port = PORT
  }
}
`))
	Write(t, d.dir+"/users", User+":{PLAIN}"+secret+"\n")
	Start(t, Command(d.dir, "/usr/sbin/dovecot", "-F", "-c", settings), d.Address, syscall.SIGTERM)
	return d
}

// Post delivers mail to the inbox.
func (d *Dovecot) Post(mails ...string) {
	for _, m := range mails {
		d.delivered++
		name := fmt.Sprintf("%d.M%09d.test", time.Now().Unix(), d.delivered)
		Must(d.t, os.Rename(Write(d.t, d.dir+"/home/Maildir/tmp/"+name, m), d.dir+"/home/Maildir/new/"+name))
	}
}

// Logins returns how often a client has logged in.
func (d *Dovecot) Logins() int { return strings.Count(Read(d.t, d.dir+"/info.log"), " Login: ") }

// Renumber gives the inbox a new UIDVALIDITY.
func (d *Dovecot) Renumber() {
	d.delivered++
	validity := strconv.Itoa(1000 + d.delivered)
	Run(d.t, d.dir, "doveadm", "-c", d.dir+"/dovecot.conf", "mailbox", "update", "-u", User, "--uid-validity", validity, "INBOX")
}
