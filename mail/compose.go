package mail

import (
	"bytes"
	"mime"
	"mime/quotedprintable"
	netmail "net/mail"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-message/textproto"
)

// A Draft is a plain-text mail from the bot.
type Draft struct {
	ID      string
	From    Address
	To, Cc  []Address
	Date    time.Time
	Subject string
	// Parents are the IDs of the thread, ending with the message that this one answers.
	Parents []string
	Body    string
}

var idCharacters = regexp.MustCompile(`^[!-;=?-~]+$`)

// safeID counts the length by itself, as a regular expression that did would delay every start of kvet.
func safeID(id string) bool { return len(id) <= 900 && idCharacters.MatchString(id) }

// Recipients returns everyone in To and Cc whom the mail can be sent to.
func (d *Draft) Recipients() []string {
	var all []string
	for _, a := range slices.Concat(d.To, d.Cc) {
		if a.Deliverable() {
			all = append(all, a.Email)
		}
	}
	return all
}

// Bytes renders the mail with LF line ends. Whatever its fields hold, each stays inside its own header.
func (d *Draft) Bytes() []byte {
	// 8bit keeps a diff usable as it stands, but SMTP limits a line's length.
	encoding := "8bit"
	if hasLongLine(d.Body) {
		encoding = "quoted-printable"
	}
	// A buffer takes everything, and header() leaves no line break in a value, so nothing here can fail.
	var b bytes.Buffer
	_ = textproto.WriteHeader(&b, d.header(encoding))
	if encoding == "8bit" {
		return append(withLF(b.Bytes()), d.Body...)
	}
	w := quotedprintable.NewWriter(&b)
	_, _ = w.Write([]byte(d.Body))
	_ = w.Close()
	return withLF(b.Bytes())
}

func (d *Draft) header(encoding string) textproto.Header {
	const maxReferences = 20
	references := bracketed(d.Parents)
	if len(references) > maxReferences {
		root := references[:1]
		references = slices.Concat(root, lastN(references, maxReferences))
	}
	fields := []struct{ name, value string }{
		{"From", d.From.header()},
		{"To", addressList(d.To)},
		{"Cc", addressList(d.Cc)},
		{"Subject", mime.QEncoding.Encode("utf-8", oneLine(d.Subject, 600))},
		{"Date", d.Date.Format(time.RFC1123Z)},
		{"Message-Id", strings.Join(bracketed([]string{d.ID}), "")},
		{"In-Reply-To", strings.Join(lastN(references, 1), "")},
		{"References", strings.Join(references, " ")},
		{"Auto-Submitted", "auto-replied"},
		{"Mime-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", encoding},
	}
	var header textproto.Header
	for _, field := range slices.Backward(fields) { // Add puts a field on top
		if field.value != "" {
			header.Add(field.name, field.value)
		}
	}
	return header
}

func hasLongLine(text string) bool {
	const longest = 990
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > longest {
			return true
		}
	}
	return false
}

func withLF(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

func oneLine(text string, limit int) string {
	text = plainLine(text)
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

func bracketed(ids []string) []string {
	var words []string
	for _, id := range ids {
		if safeID(id) {
			words = append(words, "<"+id+">")
		}
	}
	return words
}

func addressList(list []Address) string {
	var entries []string
	for _, a := range list {
		if a.Deliverable() {
			entries = append(entries, a.header())
		}
	}
	return strings.Join(entries, ", ")
}

// header returns the address as it is written in a header.
func (a Address) header() string {
	email := plainLine(a.Email)
	if a.Name == "" {
		return email
	}
	named := netmail.Address{Name: oneLine(a.Name, 120), Address: email}
	return named.String()
}
