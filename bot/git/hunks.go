package git

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// An imageLine is a line of the file as the hunks so far have left it.
type imageLine struct {
	text    string
	patched bool // by an earlier hunk, so no later one may use it
}

func applyHunks(data []byte, hunks []*gitdiff.TextFragment) ([]byte, error) {
	var image []imageLine
	for line := range strings.Lines(string(data)) {
		image = append(image, imageLine{text: line})
	}
	for n, h := range hunks {
		var before, after []imageLine
		for _, line := range h.Lines {
			if line.Old() {
				before = append(before, imageLine{text: line.Line})
			}
			if line.New() {
				after = append(after, imageLine{line.Line, true})
			}
		}
		at := locate(image, before, h)
		if at < 0 {
			return nil, fmt.Errorf("hunk %d, at line %d, does not match%s", n+1, h.OldPosition, firstDifference(image, before, h))
		}
		image = slices.Replace(image, at, at+len(before), after...)
	}
	out := make([]byte, 0, len(data))
	for _, line := range image {
		out = append(out, line.text...)
	}
	return out, nil
}

// locate finds the match nearest to where the hunk expects it, the later one on a tie. A hunk from
// the first line must match at the start, and one with no context after it at the end.
func locate(image, lines []imageLine, h *gitdiff.TextFragment) int {
	first, last := 0, len(image)-len(lines)
	if h.TrailingContext == 0 {
		first = max(0, last)
	}
	if h.OldPosition <= 1 {
		last = min(last, 0)
	}
	start := int(max(0, min(h.NewPosition-1, int64(len(image)))))
	for distance := 0; start+distance <= last || start-distance >= first; distance++ {
		for _, at := range []int{start + distance, start - distance} {
			if at >= first && at <= last && slices.Equal(image[at:at+len(lines)], lines) {
				return at
			}
		}
	}
	return -1
}

// firstDifference names a line that keeps a hunk from matching, if most of its others match somewhere
// near. The quoting shows the spaces and control characters that a mail program or a terminal has changed.
func firstDifference(image, lines []imageLine, h *gitdiff.TextFragment) string {
	const near, longest = 200, 100
	lines = lines[:min(len(lines), longest)]
	expected := int(max(0, min(h.NewPosition-1, int64(len(image)))))
	best, mostAlike := -1, (len(lines)-1)/2
	for at := max(0, expected-near); at <= min(expected+near, len(image)-len(lines)); at++ {
		alike := 0
		for n, line := range lines {
			if slices.Equal(strings.Fields(line.text), strings.Fields(image[at+n].text)) {
				alike++
			}
		}
		if alike > mostAlike {
			best, mostAlike = at, alike
		}
	}
	if best < 0 {
		return ""
	}
	for n, line := range lines {
		if inFile := image[best+n].text; inFile != line.text {
			return fmt.Sprintf(": the patch has %.100q where the file has %.100q", strings.TrimSuffix(line.text, "\n"), strings.TrimSuffix(inFile, "\n"))
		}
	}
	return ""
}
