package mail

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"mime/quotedprintable"
	netmail "net/mail"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"kvet/bot/lab"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

func TestSubjects(t *testing.T) {
	for raw, want := range map[string]string{
		"[PATCHv2] a":                     "v2.0 0/0 [] a",
		"[PATCH V5 net-next 03/12] a: b":  "v5.0 3/12 [net-next] a: b",
		"[RFC v1 09/19] a":                "v1.0 9/19 [] a",
		"[RESEND PATCH] a [b]":            "v0.0 0/0 [resend] a [b]",
		"[Patch 2/2]: a":                  "v0.0 2/2 [] a",
		"[net,v2,1/2] a":                  "v2.0 1/2 [net] a",
		"[PATCH 1 of 2] a":                "v0.0 1/2 [] a",
		"[list] [PATCH v2.1] a":           "v2.1 0/0 [list] a",
		"[PATCH v3 1/2 a: b":              "v3.0 1/2 [] a: b",
		"PATCH 1/2] a":                    "v0.0 1/2 [] a",
		"[PATCH [v2] 1/2] a":              "v2.0 1/2 [] a",
		"[RFC/PATCH for-6.1/6.2] fix 1/2": "v0.0 0/0 [for-6.1/6.2] fix 1/2",
	} {
		s := ParseSubject(raw)
		lab.Equal(t, raw, fmt.Sprintf("v%d.%d %d/%d %v %s", s.Version, s.Minor, s.Number, s.Total, s.Tags, s.Title), want)
	}
	lab.Equal(t, "reply", ParseSubject("[list] AW: [PATCH] a").Reply, true)
}

// The diff has a byte that is no UTF-8, a carriage return, and a line that looks like an mbox separator.
const (
	sampleDiff = "diff --git a/f.c b/f.c\nindex 1234567..89abcde 100644\n--- a/f.c\n+++ b/f.c\n@@ -1,3 +1,4 @@\n one\n\n-caf\xe9\n+tea\r\n+From here\n"
	header     = "From: A <a@example.org>\nSubject: [PATCH] title\nMessage-ID: <1@example.org>\n"
)

func TestBodies(t *testing.T) {
	body := "why\n\nFrom now on 12:30.\n---\n notes\n" + sampleDiff
	var quoted, zipped bytes.Buffer
	q := quotedprintable.NewWriter(&quoted)
	q.Binary = true
	_, err := q.Write([]byte(body))
	lab.Must(t, err)
	lab.Must(t, q.Close())
	plain := header + "\n" + body
	z := gzip.NewWriter(&zipped)
	_, err = z.Write([]byte(lab.Mbox(strings.Replace(plain, "\nFrom now", "\n>From now", 1))))
	lab.Must(t, err)
	lab.Must(t, z.Close())
	encoded := func(text string) string {
		return "Content-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(text)) + "\n"
	}
	const multipart = "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n<p>hi\n--b\n\nwhy\n\nFrom now on 12:30.\n--b\nContent-Type: application/octet-stream\n"
	for name, text := range map[string]string{
		"plain":               plain,
		"unquoted mbox":       lab.Mbox(plain),
		"gzipped mboxrd":      zipped.String(),
		"CRLF":                strings.ReplaceAll(lab.Mbox(plain), "\n", "\r\n"),
		"BOM and blank lines": "\xef\xbb\xbf\n\n" + plain + "\n\n",
		"no final newline":    strings.TrimSuffix(plain, "\n"),
		"latin-1":             header + "Content-Type: text/plain; charset=ISO-8859-1\n\n" + body,
		"quoted-printable":    header + "Content-Transfer-Encoding: quoted-printable\n\n" + quoted.String(),
		"base64":              header + encoded(body),
		"base64 of CRLF":      header + encoded(strings.ReplaceAll(body, "\n", "\r\n")),
		"attachment":          header + multipart + encoded(sampleDiff) + "--b--\n",
		"scissors":            header + "\nchat\n-- >8 --\nSubject: [PATCH] title\n\n" + body,
		"list footer":         plain + "-- \n2.39\n\n_____\nthe list\n",
	} {
		messages, err := Read(strings.NewReader(text))
		if err != nil || len(messages) != 1 || len(messages[0].Files) != 1 {
			t.Errorf("%s: %v, %d messages", name, err, len(messages))
			continue
		}
		m := messages[0]
		lab.Equal(t, name, m.Files[0].String(), strings.Replace(sampleDiff, " one\n\n", " one\n \n", 1))
		lab.Equal(t, name, m.Title+"|"+m.Description, "title|why\n\nFrom now on 12:30.")
	}
}

func parse(t lab.T, text string) *Message {
	m, err := Parse([]byte(text))
	lab.Must(t, err)
	return m
}

func TestPeople(t *testing.T) {
	m := parse(t, "From: B via B4 Relay <relay@example.org>\nX-Original-From: =?koi8-r?q?=F1?= <b@example.org>\n"+
		"Subject: =?utf-8?q?[PATCH]_=C3=A9?=\nTo: Doe, Jane <jane@example.org>, broken@, <x@example.org\nCc: c@example.org\nCc: d@example.org\n"+
		"Message-ID: (see <no@example.org>) <id@example.org>\nIn-Reply-To: <id@example.org>\n\nFrom: Writer <w@example.org>\n\nwhy\nacked-by: K <k@example.org> # x86\n"+sampleDiff)
	lab.Equal(t, "recipients", m.Recipients(), []string{"jane@example.org", "x@example.org", "c@example.org", "d@example.org"})
	lab.Equal(t, "the rest", fmt.Sprint(m.From, m.Author, m.Parents, Endorsers(m.Description), m.ID, m.Title),
		"Я <b@example.org> Writer <w@example.org> [] [k@example.org]id@example.orgé")
}

func TestPathsOfOtherDiffs(t *testing.T) {
	const hunk = "@@ -1 +1 @@\n-a\n+b\n"
	for diff, want := range map[string]string{
		"--- linux.orig/d/f.c\t2026-01-01\n+++ linux/d/f.c\t2026-01-02\n" + hunk:            "[d/f.c]",
		"diff --git d/f.c d/f.c\nindex 1..2 100644\n--- d/f.c\n+++ d/f.c\n" + hunk:          "[d/f.c]",
		"diff --git a/d/f b/d/f\n--- a/d/f\n+++ b/d/f\n" + hunk:                             "[d/f]",
		"diff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to y\n":           "[x y]",
		"diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nnew file mode 100644\nindex 0..e6\n": "[é]",
	} {
		lab.Equal(t, diff, fmt.Sprint(parse(t, diff).Paths()), want)
	}
}

func TestRefusals(t *testing.T) {
	nested := header
	for n := range MaxMIMEDepth + 2 {
		nested += fmt.Sprintf("Content-Type: multipart/mixed; boundary=b%d.\n\n--b%[1]d.\n", n)
	}
	for want, text := range map[string]string{
		"neither mail nor a patch": "hello\nworld\n",
		"the input is empty":       " \n",
		"nested more than":         nested,
		"message is larger than":   header + "\n" + strings.Repeat("x", MaxMessageSize),
		"cut short":                gzipOfZeros(t)[:100],
	} {
		_, err := Read(strings.NewReader(text))
		lab.Fails(t, err, want)
	}
	cut := parse(t, header+"\n"+sampleDiff[:len(sampleDiff)-20])
	lab.Fails(t, cut.DiffError, "corrupt or cut short")
	lab.Equal(t, "its paths", cut.Paths(), []string{"f.c"})
	all, _ := Assemble([]*Message{part("1 [PATCH 1/9999] a")})
	lab.Fails(t, all[0].Check(), "the limit is 2000")
}

// gzipOfZeros unpacks to a MiB. Such files can be joined.
func gzipOfZeros(t *testing.T) string {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, err := z.Write(make([]byte, 1<<20))
	lab.Must(t, err)
	lab.Must(t, z.Close())
	return packed.String()
}

func TestGzipBomb(t *testing.T) {
	if testing.Short() {
		t.Skip("unpacks half a gigabyte")
	}
	bomb := strings.Repeat(gzipOfZeros(t), MaxMailboxSize>>20+1)
	_, err := Read(strings.NewReader(bomb))
	lab.Fails(t, err, "mailbox is larger than")
}

func TestBinaryBomb(t *testing.T) {
	if testing.Short() {
		t.Skip("has git pack 64 MiB")
	}
	r := lab.Toy(t)
	m := parse(t, r.Mails("master", r.Commit("master", "zeros", lab.Create("big", strings.Repeat("\x00", MaxBinarySize+1))))[0])
	lab.Fails(t, m.DiffError, "unpack to more than")
}

func TestPatchIDIsGits(t *testing.T) {
	r := lab.Toy(t)
	text := r.Mails("master", r.Commit("master", "a", lab.Append("Makefile", "\n\tfour"), lab.Create("new", "x\n"), lab.Create("Kbuild", "")))[0]
	lab.Equal(t, "patch-id", parse(t, text).PatchID, strings.Fields(r.Pipe(text, "patch-id", "--stable"))[0])
}

// part makes a mail of "ID[^PARENT] SUBJECT". Numeric IDs are also its minute.
func part(spec string) *Message {
	ids, subject, _ := strings.Cut(spec, " ")
	id, parent, _ := strings.Cut(ids, "^")
	minutes, _ := time.ParseDuration(id + "m")
	m := &Message{Envelope: Envelope{ID: id, Subject: ParseSubject(subject), Date: time.Unix(1e9, 0).Add(minutes), Parents: strings.Fields(parent)}}
	m.IsPatch = m.Number() > 0 && !m.Subject.Reply && !strings.Contains(subject, "cover")
	return m
}

func shape(all []*Series) string {
	var text []string
	for _, s := range all {
		var ids []string
		for _, m := range s.Messages() {
			ids = append(ids, m.ID)
		}
		text = append(text, fmt.Sprintf("v%d:%s%s", s.Version, strings.Join(ids, ","), map[bool]string{false: "?"}[s.Complete()]))
	}
	return strings.Join(text, " ")
}

func TestAssembleInAnyOrder(t *testing.T) {
	for specs, want := range map[string]string{
		"1 [PATCH v3 0/2]|2^1 [PATCH 1/2]|3^2 [PATCH 2/2]|3^2 [PATCH 2/2]|4^2 Re: [PATCH 1/2]":          "v3:1,2,3",
		"1 [PATCH 1/2]|2 [PATCH 2/2]|60 [PATCH 1/2]|61 [PATCH 2/2]":                                     "v1:1,2 v1:60,61",
		"1 [PATCH 1/2]|2^1 [PATCH 2/2]|3^1 [PATCH v2 1/2]|4^3 [PATCH v2 2/2]":                           "v1:1,2 v2:3,4",
		"1 [PATCH 0/2]|2^1 [PATCH 1/2]|3^1 [PATCH 2/2]|4^3 Re: x|5^3 [PATCH v2 2/2]":                    "v1:1,2,3 v2:1,2,5",
		"1 [PATCH] cover|2^1 [PATCH 1/2]|3^1 [PATCH 2/2]":                                               "v1:1,2,3",
		"2^lost [PATCH 1/2]|3^lost [PATCH 2/2]|4^other [PATCH 2/2]":                                     "v1:2,3 v1:4?",
		"1 [PATCH 0/2]|2^1 [PATCH 1/2]|3^1 [PATCH 2/2]|4^3 Re: x|5^4 [PATCH 3/2]|6^5 [PATCH 4/2]":       "v1:1,2,3 v1:1,2,3,5 v1:1,2,3,5,6",
		"1 [PATCH v2] a|2^1 [PATCH 2/1]|3^2 [PATCH v3 2/1]|4 [PATCH] b":                                 "v2:1 v2:1,2 v3:1,3 v1:4",
		"1 [PATCH] cover|2^1 [PATCH 1/2]|3^1 [PATCH 2/2]|4^1 [PATCH 3/2]":                               "v1:1,2,3 v1:1,2,3,4",
		"1 [PATCH 1/1]|2^1 [PATCH 3/1]|3^1 [PATCH 5/4]|4^lost [PATCH 9/1]":                              "v1:1 v1:1,2? v1:3? v1:4?",
		"1^2 [PATCH 2/1]|2^1 [PATCH 3/1]":                                                               "v1:1? v1:2?",
		"1 [PATCH 1/2]|9000 [PATCH 2/2]":                                                                "v1:1? v1:9000?",
		"1^2 [PATCH 1/2]|2^1 [PATCH 2/2]":                                                               "v1:1,2",
		"1 [PATCH 0/1]|2^1 [PATCH 1/1]|3 [PATCH] a|4^3 [PATCH v2] a|5 [PATCH 1/3]|20000000 [PATCH 3/3]": "v1:1,2 v1:3 v2:4 v1:5,20000000?",
	} {
		rapid.Check(t, func(r *rapid.T) {
			var messages []*Message
			for _, spec := range rapid.Permutation(strings.Split(specs, "|")).Draw(r, "order") {
				messages = append(messages, part(spec))
			}
			if all, _ := Assemble(messages); shape(all) != want {
				r.Fatalf("%s: got %s, want %s", specs, shape(all), want)
			}
		})
	}
}

// The bot would otherwise look at such a message again and again.
func TestEveryPartIsInOneSeriesOfItsOwn(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		small := func(name string, most int) int { return rapid.IntRange(0, most).Draw(r, name) }
		var messages []*Message
		for id := range small("messages", 12) {
			spec := fmt.Sprintf("%d^%d [PATCH v%d %d/%d]", id, small("parent", 12), small("version", 2), small("number", 4), small("total", 3))
			messages = append(messages, part(spec))
		}
		all, _ := Assemble(messages)
		owners := map[*Message]int{}
		for _, s := range all {
			for _, m := range s.Messages() {
				if s.Followup == nil || s.Followup == m {
					owners[m]++
				}
			}
		}
		for _, m := range messages {
			if m.Part() && owners[m] != 1 {
				r.Fatalf("%s is in %d series of %s", m.ID, owners[m], shape(all))
			}
		}
	})
}

func TestPrerequisites(t *testing.T) {
	series := func(sender, changeID string, version int, ids ...string) *Series {
		s := &Series{Version: version, Total: len(ids)}
		for _, id := range ids {
			s.Patches = append(s.Patches, &Message{Envelope: Envelope{ID: id, From: Address{Email: sender}}, PatchID: id, ChangeID: changeID})
		}
		return s
	}
	short := series("a", "short", 1, "e1")
	short.Total = 2
	others := []*Series{
		series("a", "x", 2, "b1", "b2"), series("a", "x", 1, "a1", "a2"), short,
		series("a", "copied", 1, "c1"), series("forger", "copied", 2, "d1"),
	}
	for trailers, want := range map[string]string{
		"patch-id: B2|patch-id: a1":           "[b2 a1] []",
		"message-id: <a2>|patch-id: c1":       "[a1 a2 c1] []",
		"change-id: x:v1|change-id: x":        "[a1 a2 b1 b2] []",
		"change-id: x:v2|patch-id: b1":        "[b1] []",
		"change-id: x:v3|message-id: e1":      "[] [prerequisite change x:v3 prerequisite message e1]",
		"message-id: elsewhere|patch-id: b1":  "[b1] []",
		"patch-id: unknown|change-id: copied": "[] [prerequisite patch unknown prerequisite change copied]",
	} {
		m := parse(t, header+"\n"+sampleDiff+"\nbase-commit: 1234567\nprerequisite-"+strings.ReplaceAll(trailers, "|", "\nprerequisite-"))
		s := Series{Patches: []*Message{m}}
		patches, missing := s.FindPrerequisites(others)
		var ids []string
		for _, p := range patches {
			ids = append(ids, p.ID)
		}
		lab.Equal(t, trailers, fmt.Sprint(ids, missing), want)
	}
}

func TestDirectories(t *testing.T) {
	r := lab.Toy(t)
	mails := r.Mails("master", r.Commit(r.Commit("master", "a", lab.Append("Makefile", "4\n")), "b", lab.Append("Kbuild", "4\n")), "--no-thread")
	mails[1] = strings.Replace(mails[1], "author@", "other@", 1)
	for _, names := range [][]string{{"new/1", "cur/2:2,S"}, {"0001-a.patch", "0002-b.PATCH"}} {
		dir := t.TempDir()
		lab.Write(t, dir+"/0001-a.patch~", "junk")
		for n, name := range names {
			lab.Write(t, filepath.Join(dir, name), mails[n])
		}
		messages, err := ReadPath(dir)
		lab.Must(t, err)
		all, _ := Assemble(messages)
		lab.Must(t, all[0].Check())
	}
}

const controls = "\x00\a\x1b\r\n\u009b\u202e"

func TestHeadersLoseTheirControlCharacters(t *testing.T) {
	m := parse(t, "From: =?utf-8?q?A=1B=07?= <a\x1b@example.org>\nCc: \x1b <c\x1b@example.org>\nMessage-ID: <\x1b1@example.org>\n"+
		"Subject: [PATCH \x1b] =?utf-8?q?a=1B[2J=0D=C2=9B=E2=80=AEb?=\n\nSubject: in\x1bside\n\n"+sampleDiff)
	lab.Equal(t, "titles", []string{m.Subject.Title, m.Title}, []string{"a\uFFFD[2J \uFFFD\uFFFDb", "in\uFFFDside"})
	if all := fmt.Sprint(m.Envelope, m.Cc); strings.ContainsAny(all, controls) {
		t.Errorf("%q", all)
	}
}

func TestMalformedRecipientsAreLeftOut(t *testing.T) {
	good := []string{"a@example.org", "o'b+x.y_z@mail-1.example.org", "root@localhost"}
	malformed := []string{
		"", "a", "a@", "@example.org", "a@example", "a@example.org.", "a@example..org", "a@-x.example.org", "a@example.org#5.10",
		".a@example.org", "a..b@example.org", "a b@example.org", "a@b@example.org", "a%example.net@example.org", "host!a@example.org",
		"a@[127.0.0.1]", "a@127.0.0.1", "é@example.org", "a@example.org\n", strings.Repeat("a", 250) + "@example.org",
	}
	d := Draft{From: Address{Email: "bot@example.org"}}
	for _, email := range slices.Concat(malformed, good) {
		d.Cc = append(d.Cc, Address{Email: email})
	}
	lab.Equal(t, "the envelope", d.Recipients(), good)
	lab.Equal(t, "the header", parse(t, string(d.Bytes())).Recipients(), good)
}

func TestDraftKeepsTextInItsPlace(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("\r\n\x00\x1b\u009b\u202e :<>@,\"\\Bcé"))).Draw(r, "text") + "\r\nBcc: x@example.org\r\n\r\n"
		d := Draft{ID: "i@example.org", From: Address{Email: "f@example.org"}, Subject: text, Parents: []string{text, "p@example.org"}, Body: "body\n"}
		d.To = []Address{{text, "t@example.org"}, {"", text}}
		m, err := netmail.ReadMessage(bytes.NewReader(d.Bytes()))
		lab.Must(r, err)
		back := parse(r, string(d.Bytes()))
		subject, err := headerDecoder.DecodeHeader(m.Header.Get("Subject"))
		lab.Must(r, err)
		if strings.ContainsAny(subject, controls) {
			r.Fatalf("the subject is %q", subject)
		}
		if len(m.Header) != 11 || back.Description != d.Body || !slices.Equal(back.Recipients(), []string{"t@example.org"}) || back.Automatic == "" {
			r.Fatalf("%s", d.Bytes())
		}
	})
}

func TestLinks(t *testing.T) {
	for link, want := range map[string]string{
		"https://example.org/bpf/a%2Fb@c/T/#u": "https://example.org/bpf a/b@c", "https://example.org/r/a@c": "https://example.org/all a@c",
		"https://example.org/all/a@c/t.mbox.gz": "https://example.org/all a@c",
	} {
		archive, id, err := ParseLink(link)
		lab.Must(t, err)
		lab.Equal(t, link, archive+" "+id, want)
	}
	for _, text := range []string{"", "a@c", "/a@c", "https://a@example.org", "https://example.org/all/"} {
		_, _, err := ParseLink(text)
		lab.Contains(t, fmt.Sprint(err), "is not a link to a message")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(lab.Mbox(header+"\n"+sampleDiff, "Subject: [PATCH 0/2 x\nIn-Reply-To: <1@example.org>\n\n"))
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = ParseLink(text)
		messages, _ := Read(strings.NewReader(text))
		all, _ := Assemble(messages)
		for _, s := range all {
			s.Outline()
			s.FindPrerequisites(all)
			if len(s.Patches) > s.Total {
				t.Errorf("%d of %d patches", len(s.Patches), s.Total)
			}
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add(`{"/list/git/0.git": {"fingerprint": "a"}, "/other/git/1.git": {}, "/list/git/99999999999999999999.git": null}`)
	f.Fuzz(func(t *testing.T, text string) {
		fingerprints, _ := readManifest(strings.NewReader(text), "list")
		for epoch := range fingerprints {
			if epoch < 0 || epoch >= 1e9 {
				t.Errorf("epoch %d", epoch)
			}
		}
	})
}
