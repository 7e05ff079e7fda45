package mail

import (
	"regexp"
	"strings"
)

// A Pull is a request to pull from a repository.
type Pull struct {
	URL string `json:"url"`
	Ref string `json:"ref"`
	// Base and Tip are the commits that the request names.
	Base string `json:"base,omitempty"`
	Tip  string `json:"tip,omitempty"`
}

var (
	pullSource = regexp.MustCompile(`(?i)(?:^|\n)[^>\n]*available in the git repository at:?\s+(\S+)(?:[ \t]*\n?[ \t]*([^\s]+))?`)
	pullBase   = regexp.MustCompile(`changes since commit\s+([0-9a-f]{7,64})`)
	pullTip    = regexp.MustCompile(`fetch changes up to\s+([0-9a-f]{7,64})`)
)

func findPull(text string) *Pull {
	if !strings.Contains(text, "epository at") {
		return nil
	}
	m := pullSource.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	pull := &Pull{URL: m[1], Ref: m[2]}
	if m := pullBase.FindStringSubmatch(text); m != nil {
		pull.Base = m[1]
	}
	if m := pullTip.FindStringSubmatch(text); m != nil {
		pull.Tip = m[1]
	}
	return pull
}
