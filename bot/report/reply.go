package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"kvet/mail"
	"kvet/rules"
)

// A Voice is who the bot is when it writes.
type Voice struct {
	From mail.Address
	// Contact is whom to write to about the bot.
	Contact string
	// Archive is the URL under which a message can be found by its ID.
	Archive string
	// Commands says that the bot reads the answers to its mail.
	Commands bool
}

// A Reply is the mail about one patch.
type Reply struct {
	Report   *Report
	Patch    Patch
	Findings []rules.Finding
	// To is the mail that carried the patch, or nil for a commit.
	To *mail.Message
	// Repeated are the findings that an earlier mail reported, and Earlier is that mail's ID.
	Repeated []rules.Finding
	Earlier  string
	// Page is the URL of the report, if it has one.
	Page string
}

// Replies returns one for each patch that has a finding of at least that severity. The series may be nil.
func Replies(r *Report, s *mail.Series, least rules.Severity) []Reply {
	var replies []Reply
	for n, patch := range r.Patches {
		findings := slices.DeleteFunc(OfPatch(r, patch.Number), func(f rules.Finding) bool { return f.Severity == rules.Note })
		if !slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Severity.AtLeast(least) }) {
			continue
		}
		reply := Reply{Report: r, Patch: patch, Findings: findings}
		if s != nil {
			reply.To = s.Patches[n]
		}
		replies = append(replies, reply)
	}
	return replies
}

// Envelope starts an answer to the sender of a mail and all who got it.
func (v Voice) Envelope(m *mail.Message) *mail.Draft {
	d := &mail.Draft{ID: v.MessageID(m.ID), From: v.From, Subject: "Re: " + m.Subject.Raw, To: []mail.Address{m.From}}
	d.Cc = mail.Distinct(slices.Concat(m.To, m.Cc, []mail.Address{m.Author}), v.From, m.From)
	if !m.Unsent {
		d.Parents = append(slices.Clone(m.Parents), m.ID)
	}
	return d
}

// Draft writes the reply.
func (v Voice) Draft(r Reply, now time.Time) *mail.Draft {
	d := &mail.Draft{ID: v.MessageID(r.Patch.Commit), From: v.From, Subject: "Re: " + r.Patch.Subject}
	if r.To != nil {
		d = v.Envelope(r.To)
	}
	d.Date = now
	d.Body = v.body(r)
	return d
}

// MessageID is the same for the same subject matter, so that even a duplicate is known for one.
func (v Voice) MessageID(about string) string {
	_, domain, _ := strings.Cut(v.From.Email, "@")
	sum := sha256.Sum256([]byte(about))
	return fmt.Sprintf("kvet.%x@%s", sum[:12], domain)
}

func (v Voice) body(r Reply) string {
	var p page
	faults := Faults(r.Findings)
	link := ""
	if r.Patch.MessageID != "" {
		link = mail.Link(v.Archive, r.Patch.MessageID)
	}
	which := "this patch"
	if total := len(r.Report.Patches); total > 1 {
		which = fmt.Sprintf("patch %d/%d of this series", r.Patch.Number, total)
	}
	p.prose("", fmt.Sprintf("kvet found %s in %s:", Tally(slices.Concat(r.Findings, r.Repeated)), which))
	p.gap()
	p.prose("  ", `"`+r.Patch.Subject+`"`)
	p.line("  ", cmp.Or(link, r.Patch.Commit))
	p.gap()
	if len(r.Repeated) > 0 {
		p.line("Reported before and still there: ", Tally(r.Repeated), ", see <", r.Earlier, ">")
		p.gap()
	}
	if len(faults) == 0 {
		p.signature(v)
		return p.String()
	}
	p.summary(faults)
	p.setting(r.Report, faults)
	p.details(faults)
	p.fixes(r.Findings)
	p.unchecked(r.Report.Unchecked, mostFaults)
	p.line("To reproduce, in a kernel tree:")
	p.gap()
	p.line("  kvet check ", v.reproduce(r.Report, faults, link))
	p.gap()
	p.link(r.Page)
	p.credit(v, link)
	p.signature(v)
	return p.String()
}

// mostFaults keeps a reply readable when one slip breaks a hundred places.
const mostFaults = 12

func (p *page) summary(faults []Fault) {
	for n, f := range faults[:min(len(faults), mostFaults)] {
		text := f.Message + forTarget(f.Finding)
		if f.Symbol != "" && !rules.Of(f.Finding).MessageNamesSymbol {
			text = f.Symbol + ": " + text
		}
		if f.OnlyIn != "" {
			text += " (only on " + f.OnlyIn + ")"
		}
		p.prose(fmt.Sprintf("%2d. ", n+1), text)
	}
	if len(faults) > mostFaults {
		p.line("    ... and ", fmt.Sprint(len(faults)-mostFaults), " more, which the command below lists.")
	}
	p.gap()
}

// setting names the base, the default target, and those of the others that show one of the faults.
func (p *page) setting(r *Report, faults []Fault) {
	p.prose("base:     ", fmt.Sprintf("%.12s (%q): %s", r.Base.Commit, r.Base.Subject, r.Base.Why))
	if r.Config != "" {
		p.prose("config:   ", r.Target())
		p.unapplied("          ", r)
		p.prose("compiler: ", r.Compiler)
	}
	for _, t := range r.Further {
		if slices.Contains(variantsOf(faults), t.Variant) {
			p.prose("config:   ", shortened(t.Name, " + "))
			p.prose("compiler: ", t.Compiler)
		}
	}
	p.gap()
}

// variantsOf returns the further targets that it takes to see the faults.
func variantsOf(faults []Fault) []string {
	var variants []string
	for _, f := range faults {
		if f.Variant != "" {
			variants = appendNew(variants, f.Variant)
		}
	}
	return variants
}

func (p *page) details(faults []Fault) {
	for n, f := range faults[:min(len(faults), mostFaults)] {
		p.prose(fmt.Sprintf("%2d. ", n+1), fmt.Sprintf("%s: %s: %s [%s, ID %s]", Position(f.Finding), f.Severity, Headline(f.Finding), f.Rule, f.ID))
		p.evidence(f)
	}
}

// credit keeps the trailers behind a prefix, so that tools do not add them to the patch itself.
func (p *page) credit(v Voice, link string) {
	p.prose("", "If you fix this in a separate patch, and not in a new version of this one, you may add:")
	p.gap()
	p.line("| Reported-by: ", v.From.String())
	if link != "" {
		p.line("| Closes: ", link)
	}
	p.gap()
}

func (p *page) signature(v Voice) {
	p.WriteString("-- \n")
	p.line("kvet is a bot that checks the machine code of kernel patches.")
	if v.Commands {
		// No line starts with a command, so that none can be copied into an answer by accident.
		p.line(`Answer with "#kvet invalid ID" if a finding is wrong, "#kvet mute" to`)
		p.line(`silence this series, or "#kvet opt-out me" to get no more mail.`)
	}
	p.prose("", "To opt out, or to reach a person, write to "+v.Contact)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes text from mail for a command that someone will paste into a shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// ShellWords quotes each word for a shell.
func ShellWords(words []string) []string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, shellWord(word))
	}
	return quoted
}

func (p *page) link(url string) {
	if url != "" {
		p.line("The full report: ", url)
		p.gap()
	}
}

// buildFlags names the targets, so that what the reader's kvet would choose by itself does not matter.
func buildFlags(r *Report, faults []Fault) []string {
	flags := slices.Clone(r.Arguments)
	if variants := variantsOf(faults); len(variants) > 0 {
		flags = append(flags, "--targets", strings.Join(variants, ","))
	}
	return ShellWords(flags)
}

func (v Voice) reproduce(r *Report, faults []Fault, link string) string {
	words := buildFlags(r, faults)
	if tip := r.Patches[len(r.Patches)-1].Commit; tip != "" {
		return strings.Join(append(words, fmt.Sprintf("%.12s..%.12s", r.Base.Commit, tip)), " ")
	}
	if !strings.HasPrefix(r.Base.Why, "base-commit") {
		words = append(words, fmt.Sprintf("--base %.12s", r.Base.Commit))
	}
	for _, id := range r.Base.Dependencies {
		words = append(words, shellWord(mail.Link(v.Archive, id)))
	}
	return strings.Join(append(words, shellWord(cmp.Or(link, "PATCHES"))), " ")
}

var fromLine = regexp.MustCompile(`(?m)^>*From `)

// Mbox writes mails as an mboxrd, which git send-email and mail clients take as it is.
func Mbox(w io.Writer, mails ...[]byte) error {
	var b bytes.Buffer
	for _, raw := range mails {
		b.WriteString("From kvet Thu Jan  1 00:00:00 1970\n")
		b.Write(fromLine.ReplaceAll(raw, []byte(">$0")))
		b.WriteString("\n")
	}
	_, err := b.WriteTo(w)
	return err
}
