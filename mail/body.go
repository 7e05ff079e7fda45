package mail

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"
)

// A textPart is a piece of a body with its transfer encoding undone, still in its own charset.
type textPart struct {
	data     []byte
	charset  string
	attached bool // not plain text, so of use only if it holds a diff
	flowed   bool
}

func textParts(e *message.Entity, depth int) ([]textPart, error) {
	if depth > MaxMIMEDepth {
		return nil, fmt.Errorf("MIME parts are nested more than %d deep", MaxMIMEDepth)
	}
	if multipart := e.MultipartReader(); multipart != nil {
		return nestedParts(multipart, depth)
	}
	kind, params, _ := e.Header.ContentType()
	if kind == "text/html" || strings.HasPrefix(kind, "image/") || strings.HasPrefix(kind, "message/") {
		return nil, nil
	}
	data, err := io.ReadAll(e.Body)
	if err != nil {
		return nil, fmt.Errorf("the body is cut short or wrongly encoded: %w", err)
	}
	part := textPart{charset: params["charset"], attached: !strings.HasPrefix(kind, "text/plain")}
	part.data, part.flowed = unflow(data, params)
	return []textPart{part}, nil
}

func nestedParts(multipart message.MultipartReader, depth int) ([]textPart, error) {
	var parts []textPart
	for {
		child, err := multipart.NextPart()
		if errors.Is(err, io.EOF) {
			return parts, nil
		}
		if err != nil && !message.IsUnknownCharset(err) {
			return nil, fmt.Errorf("broken MIME structure: %w", err)
		}
		nested, err := textParts(child, depth+1)
		if err != nil {
			return nil, err
		}
		parts = append(parts, nested...)
	}
}

func (p textPart) text(data []byte) string {
	if encoding, _ := charset.Lookup(p.charset); encoding != nil && !strings.EqualFold(p.charset, "us-ascii") {
		if decoded, err := encoding.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	return strings.ToValidUTF8(strings.ReplaceAll(string(data), "\r\n", "\n"), "\uFFFD")
}

var (
	scissors     = regexp.MustCompile(`(?m)^[- ]*(?:--+ *(?:>8|8<) *--+)[- <>8]*\r?\n`)
	patchBreak   = regexp.MustCompile(`(?m)^---[ \t]*$|^Index: \S+$`)
	inBodyHeader = regexp.MustCompile(`^(?:>?From [0-9a-f]{40} .*|(From|Subject|Date): (.*(?:\n[ \t].*)*))\n`)
	baseTrailer  = regexp.MustCompile(`(?i)^(base-commit|change-id|prerequisite-(?:patch|message|change)-id):[ \t]*<?([^\s<>]+)`)
)

func (m *Message) readBody(parts []textPart) {
	var prose strings.Builder
	var diff []byte
	for _, part := range parts {
		m.readTrailers(part.data)
		data := part.data
		start := diffStart(data)
		if cut := findScissors(data[:max(0, start)]); cut != nil {
			prose.Reset()
			data = data[cut[1]:]
			start -= cut[1]
		}
		switch {
		case start >= 0:
			prose.WriteString(part.text(data[:start]))
			diff = append(diff, repairLineEnds(data[start:])...)
			m.Flowed = m.Flowed || part.flowed
		case !part.attached:
			prose.WriteString(part.text(data))
		}
	}
	m.Author = m.From
	m.Title = m.Subject.Title
	m.Description = prose.String()
	if m.Subject.Reply {
		m.ReplyWithDiff = diff != nil
		return
	}
	pull := findPull(m.Description)
	// A pull request may end in its whole diff, and a patch may quote a pull request.
	saysPatch := m.Subject.Total > 0 || m.Subject.Patch
	if diff == nil || pull != nil && !saysPatch {
		m.Pull = pull
		return
	}
	m.IsPatch = true
	m.readDescription()
	m.Files, m.DiffError = parseDiff(diff)
	m.PatchID = patchID(diff)
}

// The regular expressions take a hundred times longer than a search for a few bytes, which most mail lacks.
func findScissors(prose []byte) []int {
	if !bytes.Contains(prose, []byte(">8")) && !bytes.Contains(prose, []byte("8<")) {
		return nil
	}
	return scissors.FindIndex(prose)
}

func (m *Message) readTrailers(data []byte) {
	for line := range bytes.Lines(data) {
		if strings.IndexByte("bBcCpP", line[0]) < 0 {
			continue // which spares most lines the regular expression
		}
		t := baseTrailer.FindSubmatch(line)
		if t == nil {
			continue
		}
		value := string(t[2])
		switch strings.ToLower(string(t[1])) {
		case "base-commit":
			m.BaseCommit = strings.ToLower(value)
		case "change-id":
			m.ChangeID = value
		case "prerequisite-patch-id":
			m.Prerequisites = append(m.Prerequisites, Prerequisite{ByPatchID, strings.ToLower(value)})
		case "prerequisite-message-id":
			m.Prerequisites = append(m.Prerequisites, Prerequisite{ByMessageID, value})
		case "prerequisite-change-id":
			m.Prerequisites = append(m.Prerequisites, Prerequisite{ByChangeID, value})
		}
	}
}

// readDescription reduces the text before the diff to the commit message, as git am does.
func (m *Message) readDescription() {
	text := strings.TrimLeft(m.Description, "\n")
	for {
		header := inBodyHeader.FindStringSubmatch(text)
		if header == nil {
			break
		}
		m.readInBodyHeader(header[1], header[2])
		text = text[len(header[0]):]
	}
	if at := patchBreak.FindStringIndex(text); at != nil {
		m.Notes = strings.TrimSpace(text[at[1]:])
		text = text[:at[0]]
	}
	m.Description = strings.TrimSpace(text)
}

func (m *Message) readInBodyHeader(name, value string) {
	switch name {
	case "From":
		if authors := ParseAddresses(strings.ReplaceAll(value, "\n", "")); len(authors) > 0 {
			m.Author = authors[0]
		}
	case "Subject":
		m.Title = ParseSubject(decodeHeader(value)).Title
	}
}

// padding leaves the one space of an empty line of context.
var padding = regexp.MustCompile(`(?m)^(.+?) +$`)

// repairLineEnds drops the carriage returns that an encoder put on every line of a diff. Those that
// belong to the patched file never appear on the diff's own header lines. The same goes for the spaces
// with which a terminal pads the lines that are copied from it.
func repairLineEnds(diff []byte) []byte {
	if first, _, _ := bytes.Cut(diff, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		diff = bytes.ReplaceAll(diff, []byte("\r\n"), []byte("\n"))
	}
	if first, _, _ := bytes.Cut(diff, []byte("\n")); bytes.HasSuffix(first, []byte(" ")) {
		diff = padding.ReplaceAll(diff, []byte("$1"))
	}
	if !bytes.HasSuffix(diff, []byte("\n")) {
		diff = append(slices.Clip(diff), '\n')
	}
	return diff
}

var upstreamCommit = regexp.MustCompile(`(?im)^(commit [0-9a-f]{12,40} upstream\b|\[ *upstream commit [0-9a-f]{12,40} *\])`)

// Backport reports whether a commit message is that of a backport to a stable kernel.
func Backport(description string) bool { return upstreamCommit.MatchString(description) }
