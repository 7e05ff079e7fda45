package mail

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// A FileDiff is the change to one file. Its paths are relative to the top of the tree.
type FileDiff = gitdiff.File

var (
	diffHeader = regexp.MustCompile(`^(?:diff --git [^\n]+\n(?:index|old mode|new file|deleted file|similarity|dissimilarity|rename|copy|---) |--- [^\n]+\n\+\+\+ [^\n]+\n@@ -\d)`)
	newName    = regexp.MustCompile(`(?m)^(?:\+\+\+|diff --git \S+) ([^\s/]\S*)`)
	// noPrefix matches the header of a diff made with --no-prefix, which names one path twice.
	noPrefix = regexp.MustCompile(`^diff --git (\S+) (\S+)\n`)
)

// diffStart returns the offset of the first diff in text, or -1.
func diffStart(text []byte) int {
	at := 0
	for line := range bytes.Lines(text) {
		if (line[0] == 'd' || line[0] == '-') && diffHeader.Match(text[at:min(len(text), at+16<<10)]) {
			return at
		}
		at += len(line)
	}
	return -1
}

func parseDiff(diff []byte) ([]*FileDiff, error) {
	gitStyle := bytes.HasPrefix(diff, []byte("diff --git "))
	if m := noPrefix.FindSubmatch(diff); m != nil && bytes.Equal(m[1], m[2]) {
		diff = addPrefixes(diff)
	}
	if err := checkBinarySizes(diff); err != nil {
		return namedFiles(diff), err
	}
	// Mailers trim empty lines from the end, where they may be context that had lost its space.
	files, _, err := gitdiff.Parse(io.MultiReader(bytes.NewReader(diff), strings.NewReader("\n\n\n")))
	if err != nil {
		return namedFiles(diff), fmt.Errorf("the diff is corrupt or cut short (%s)", strings.TrimPrefix(err.Error(), "gitdiff: "))
	}
	for _, f := range files {
		// Only a git header has the leading directory taken off already.
		plain := f.OldOIDPrefix == "" && f.OldMode == 0 && f.NewMode == 0 && !f.IsRename && !f.IsCopy
		if plain && (!gitStyle || bytes.Contains(diff, []byte("\n+++ "+f.NewName+"\n"))) {
			f.OldName = dropTopDirectory(f.OldName)
			f.NewName = dropTopDirectory(f.NewName)
		}
		if changesNothing(f) {
			return files, fmt.Errorf("the diff of %q is cut short: it has a header and no change", f.NewName)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("the diff is corrupt: it names no file")
	}
	return files, nil
}

// namedFiles finds the paths in a diff that cannot be parsed. They still say whom the patch concerns.
func namedFiles(diff []byte) []*FileDiff {
	var files []*FileDiff
	for _, m := range newName.FindAllSubmatch(diff, -1) {
		name := dropTopDirectory(string(m[1]))
		if len(files) == 0 || files[len(files)-1].NewName != name {
			files = append(files, &FileDiff{NewName: name})
		}
	}
	return files
}

func changesNothing(f *FileDiff) bool {
	changesContent := len(f.TextFragments) > 0 || f.IsBinary
	changesEntry := f.IsNew || f.IsDelete || f.IsRename || f.IsCopy || f.NewMode != 0
	return !changesContent && !changesEntry
}

func dropTopDirectory(name string) string {
	if _, rest, ok := strings.Cut(name, "/"); ok {
		return rest
	}
	return name
}

var bareHeader = regexp.MustCompile(`(?m)^diff --git (\S+) (\S+)\n((?:[a-z].*\n)*?)(?:--- (.*)\n\+\+\+ (.*)\n|(GIT binary patch\n|Binary files ))|^diff --git (\S+) (\S+)\n`)

func addPrefixes(diff []byte) []byte {
	prefixed := func(prefix string, name []byte) string {
		if string(name) == "/dev/null" {
			return string(name)
		}
		return prefix + string(name)
	}
	return bareHeader.ReplaceAllFunc(diff, func(header []byte) []byte {
		m := bareHeader.FindSubmatch(header)
		out := fmt.Appendf(nil, "diff --git a/%s%s b/%s%s\n%s%s", m[1], m[7], m[2], m[8], m[3], m[6])
		if m[4] != nil {
			out = fmt.Appendf(out, "--- %s\n+++ %s\n", prefixed("a/", m[4]), prefixed("b/", m[5]))
		}
		return out
	})
}
