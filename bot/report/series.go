package report

import (
	"fmt"

	"kvet/mail"
)

// A Listing shows how mail groups into series.
type Listing struct {
	Series []listedSeries `json:"series"`
	Pulls  []*mail.Pull   `json:"pulls"`
}

type listedSeries struct {
	Subject  string        `json:"subject"`
	Version  int           `json:"version"`
	Complete bool          `json:"complete"`
	Total    int           `json:"total"`
	From     string        `json:"from"`
	Patches  []listedPatch `json:"patches"`
}

type listedPatch struct {
	Number    int      `json:"number"`
	MessageID string   `json:"message_id"`
	Subject   string   `json:"subject"`
	Files     []string `json:"files"`
	Error     string   `json:"error,omitempty"`
}

// List describes the result of mail.Assemble.
func List(series []*mail.Series, pulls []*mail.Message) Listing {
	l := Listing{Series: []listedSeries{}, Pulls: []*mail.Pull{}}
	for _, s := range series {
		listed := listedSeries{s.Title(), s.Version, s.Complete(), s.Total, s.First().From.Email, []listedPatch{}}
		for _, m := range s.Patches {
			patch := listedPatch{Number: m.Number(), Subject: m.Title, Files: m.Paths()}
			if !m.Unsent {
				patch.MessageID = m.ID
			}
			if m.DiffError != nil {
				patch.Error = m.DiffError.Error()
			}
			listed.Patches = append(listed.Patches, patch)
		}
		l.Series = append(l.Series, listed)
	}
	for _, m := range pulls {
		l.Pulls = append(l.Pulls, m.Pull)
	}
	return l
}

// Text words the listing for the terminal.
func (l Listing) Text() string {
	var p page
	for n, s := range l.Series {
		state := "complete"
		if !s.Complete {
			state = fmt.Sprintf("incomplete, %d of %d", len(s.Patches), s.Total)
		}
		p.line(fmt.Sprintf("series %d: v%d %s (%s)", n+1, s.Version, s.Subject, state))
		for _, patch := range s.Patches {
			p.line(fmt.Sprintf("  %d/%d %s", patch.Number, s.Total, patch.Subject))
			p.line("      ", some(patch.Files, 4), " ", patch.Error)
		}
	}
	for _, pull := range l.Pulls {
		p.line("pull request: ", pull.URL, " ", pull.Ref)
	}
	if p.Len() == 0 {
		p.line("no patches and no pull requests")
	}
	return p.String()
}
