package mail

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadPath reads a mailbox, a single message or patch, a Maildir, or a directory of patch files.
func ReadPath(path string) ([]*Message, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	files := []string{path}
	if info.IsDir() {
		files, err = directoryFiles(path)
		if err != nil {
			return nil, err
		}
	}
	var all []*Message
	for _, name := range files {
		messages, err := readFile(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, messages...)
	}
	return all, nil
}

func readFile(name string) ([]*Message, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	messages, err := Read(f)
	for _, m := range messages {
		if m.Subject.Raw == "" {
			m.Title = filepath.Base(name)
			m.Subject = Subject{Raw: m.Title, Title: m.Title}
		}
	}
	return messages, err
}

var patchFile = regexp.MustCompile(`(?i)\.(patch|diff|eml|mbox|mbx)(\.gz)?$|^(v\d+-)?\d{4}-[^.]*(\.txt)?$`)

func directoryFiles(dir string) ([]string, error) {
	// A quilt queue states its own order.
	if list, err := os.ReadFile(filepath.Join(dir, "series")); err == nil {
		var files []string
		for line := range strings.Lines(string(list)) {
			if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], "#") {
				files = append(files, filepath.Join(dir, words[0]))
			}
		}
		return files, nil
	}
	var files []string
	for _, sub := range []string{"cur", "new", "."} {
		entries, err := os.ReadDir(filepath.Join(dir, sub))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, e := range entries {
			if e.IsDir() || strings.HasPrefix(e.Name(), ".") {
				continue
			}
			if sub != "." || patchFile.MatchString(e.Name()) {
				files = append(files, filepath.Join(dir, sub, e.Name()))
			}
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s is no Maildir, and holds no .patch, .diff, .eml or .mbox file", dir)
	}
	return files, nil
}

// Read parses an mbox of any flavour or a single message, either of which may be gzipped.
func Read(r io.Reader) ([]*Message, error) {
	raws, err := split(r)
	if err != nil {
		return nil, err
	}
	var messages []*Message
	for n, raw := range raws {
		m, err := Parse(raw)
		if err != nil && len(raws) > 1 {
			err = fmt.Errorf("message %d: %w", n+1, err)
		}
		if err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	return messages, nil
}

var (
	// Prose may start a line with "From ", and git format-patch does not quote it. So a separator
	// needs a time of day, and a header on the next line.
	separator  = regexp.MustCompile(`^From [^\n]*\d:\d\d[^\n]*\n[!-9;-~]+:`)
	quotedFrom = regexp.MustCompile(`(?m)^>(>*From )`)
)

func split(r io.Reader) ([][]byte, error) {
	data, err := readAll(r)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, '\n') < 0 {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	data = bytes.TrimLeft(data, " \t\r\n")
	if len(data) == 0 {
		return nil, errors.New("the input is empty")
	}
	mbox := bytes.HasPrefix(data, []byte("From "))
	var raws [][]byte
	start, at := 0, 0
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(line, []byte("From ")) && (at == 0 || separator.Match(data[at:min(len(data), at+1000)])) {
			raws = append(raws, data[start:at])
			start = at + len(line)
		}
		at += len(line)
	}
	raws = append(raws, data[start:])
	raws = slices.DeleteFunc(raws, func(raw []byte) bool { return len(raw) == 0 })
	for n, raw := range raws {
		if mbox && bytes.Contains(raw, []byte(">From ")) {
			raws[n] = quotedFrom.ReplaceAll(raw, []byte("$1"))
		}
	}
	if len(raws) == 0 {
		return nil, ErrNotMail
	}
	return raws, nil
}

func readAll(r io.Reader) ([]byte, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("broken gzip: %w", err)
		}
		r = unzipped
	}
	data, err := io.ReadAll(io.LimitReader(r, MaxMailboxSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the input is cut short or unreadable: %w", err)
	case len(data) > MaxMailboxSize:
		return nil, fmt.Errorf("the mailbox is larger than %d MiB", MaxMailboxSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
