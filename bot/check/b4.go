package check

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/mail"
)

// b4Cover stands in a cover commit, between the letter and b4's own record of the series.
const b4Cover = "--- b4-submit-tracking ---"

// A b4Series is what "b4 prep" knows of a branch. A zero one stands for a branch that b4 does not manage.
type b4Series struct {
	// start is the revision that the patches come after.
	start      string
	recipients []string
}

// findB4Series reads the cover letter of the current branch, whose newest commits are given. b4 keeps it
// in an empty commit below the patches or on top of them, or in the branch's description.
func findB4Series(ctx context.Context, r *git.Repo, line []*git.Commit) b4Series {
	settings, _ := r.Settings(ctx) // where git does not run, b4 does not either
	ofBranch := func(key string) string { return settings["branch."+r.Branch()+"."+key] }
	strategy := cmp.Or(ofBranch("b4-prep-cover-strategy"), settings["b4.prep-cover-strategy"], "commit")
	at := slices.IndexFunc(line, func(c *git.Commit) bool {
		return len(c.Parents) == 1 && strings.Contains(c.Message, b4Cover)
	})
	var s b4Series
	var letter, tracking string
	switch {
	case ofBranch("b4-tracking") != "":
		letter = ofBranch("description")
		s.start = baseBranch(r, ofBranch("b4-tracking"))
	case at < 0:
		return s
	case strategy == "tip-commit":
		letter, tracking, _ = strings.Cut(line[at].Message, b4Cover)
		s.start = baseBranch(r, tracking)
	default:
		letter = line[at].Message
		s.start = line[at].Parents[0].String()
	}
	s.recipients = recipientTrailers(letter)
	if s.recipients != nil {
		for _, a := range mail.ParseAddresses(settings["b4.send-series-to"] + "," + settings["b4.send-series-cc"]) {
			s.recipients = append(s.recipients, a.Email)
		}
	}
	return s
}

// baseBranch returns the branch that b4's record names, or "" if there is none of that name any more.
func baseBranch(r *git.Repo, tracking string) string {
	var record struct {
		Series struct {
			BaseBranch string `json:"base-branch"`
		} `json:"series"`
	}
	_, afterComment, _ := strings.Cut(tracking, "{")
	if json.NewDecoder(strings.NewReader("{"+afterComment)).Decode(&record) != nil {
		return ""
	}
	name := record.Series.BaseBranch
	if _, err := r.Resolve(name); err != nil || name == "HEAD" {
		return ""
	}
	return name
}

// address sends the patches to the cover letter's recipients.
func (s b4Series) address(c *Change) {
	for n := range c.Steps {
		s.addressStep(&c.Steps[n])
	}
}

// addressStep adds a patch's own To: and Cc: trailers, as b4 does.
func (s b4Series) addressStep(step *Step) {
	if s.recipients != nil {
		step.People.Recipients = slices.Concat(step.People.Recipients, s.recipients, recipientTrailers(step.Commit.Message))
	}
}

// AddressAsB4Would gives the recipients of the branch's cover letter to a patch that b4 has handed over.
// b4 adds them only when it sends.
func (c *Change) AddressAsB4Would(ctx context.Context) error {
	r := c.Base.Tree.Repo
	head, err := r.Resolve("HEAD")
	if err != nil {
		return err
	}
	findB4Series(ctx, r, ownLine(head)).address(c)
	return nil
}

var recipientTrailer = regexp.MustCompile(`(?im)^(?:to|cc):(.*)$`)

func recipientTrailers(message string) []string {
	var all []string
	for _, m := range recipientTrailer.FindAllStringSubmatch(message, -1) {
		for _, a := range mail.ParseAddresses(m[1]) {
			all = append(all, a.Email)
		}
	}
	return all
}
