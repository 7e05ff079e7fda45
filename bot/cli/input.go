// Package cli holds what someone at a terminal needs around a review: reading what they name,
// making the fixes, listing recipients, the git hook, and checking the machine.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"kvet/bot"
	"kvet/bot/review"
	"kvet/bot/review/repo"
	"kvet/config"
	"kvet/mail"
)

// An Input is what the user asked to have checked.
type Input struct {
	// Args are one range, or any number of files, folders, Message-IDs, links and "-".
	// With none, it is the current branch.
	Args  []string
	Stdin io.Reader
	Base  string
	// Series picks one of several, counting from 1.
	Series   int
	WorkTree bool
	// Lone lets one patch of a series be checked without the others.
	Lone bool
	// Recipients are added to those of each patch or, with OnlyRecipients, replace them.
	Recipients     []string
	OnlyRecipients bool
}

// Address adds recipients as a user types them.
func (in *Input) Address(lists []string) error {
	for _, list := range lists {
		addresses := mail.ParseAddresses(list)
		if len(addresses) == 0 {
			return fmt.Errorf("%q is no mail address", list)
		}
		for _, a := range addresses {
			in.Recipients = append(in.Recipients, a.Email)
		}
	}
	return nil
}

// IsMail reports whether the input is mail or patch files, and not commits.
func (in Input) IsMail() bool {
	_, _, isRange := in.span()
	return len(in.Args) > 0 && !isRange
}

// span returns the two ends, if the input is a range of commits.
func (in Input) span() (from, to string, ok bool) {
	if len(in.Args) != 1 {
		return "", "", false
	}
	arg := in.Args[0]
	if _, err := os.Stat(arg); err == nil || isLink(arg) || isMessageID(arg) || strings.Contains("/"+arg, "/../") {
		return "", "", false
	}
	from, to, ok = strings.Cut(arg, "..")
	return from, strings.TrimPrefix(to, "."), ok
}

func isLink(arg string) bool {
	return strings.HasPrefix(strings.ToLower(arg), "http://") || strings.HasPrefix(strings.ToLower(arg), "https://")
}

func isMessageID(arg string) bool {
	local, domain, _ := strings.Cut(arg, "@")
	file := strings.HasSuffix(arg, ".mbox") || strings.HasSuffix(arg, ".patch") || strings.HasSuffix(arg, ".eml") || strings.HasPrefix(arg, "/")
	return local != "" && domain != "" && !file && !strings.ContainsAny(domain, "/{") && !strings.Contains(domain, "..") && !strings.HasSuffix(local, "..")
}

// Messages reads the mail that the arguments name. It also returns the ID of a message that one singles out.
func (in Input) Messages(ctx context.Context, c *config.Config) (all []*mail.Message, wanted string, err error) {
	for _, arg := range in.Args {
		var messages []*mail.Message
		switch _, statErr := os.Stat(arg); {
		case arg == "-":
			if messages, err = mail.Read(in.Stdin); err != nil {
				err = fmt.Errorf("standard input: %w", err)
			}
		case statErr != nil && isLink(arg):
			var archive string
			if archive, wanted, err = mail.ParseLink(arg); err == nil {
				messages, err = bot.Lore(c).Thread(ctx, archive, wanted)
			}
		case statErr != nil && isMessageID(arg):
			wanted = strings.Trim(strings.TrimSpace(arg), "<>")
			messages, err = bot.Lore(c).Thread(ctx, c.Bot.Archive, wanted)
		case errors.Is(statErr, fs.ErrNotExist):
			err = fmt.Errorf("%s: there is no such file, and it is no range (A..B), Message-ID or link", arg)
		default:
			messages, err = mail.ReadPath(arg)
		}
		if err != nil {
			return nil, "", err
		}
		all = append(all, messages...)
	}
	return all, wanted, nil
}

// Change turns the input into commits. The series is nil unless the input is mail.
func (in Input) Change(ctx context.Context, c *config.Config, r *repo.Repo) (change *review.Change, series *mail.Series, err error) {
	switch from, to, isRange := in.span(); {
	case len(in.Args) == 0:
		change, err = review.FromBranch(ctx, r, in.Base, in.WorkTree)
	case in.WorkTree:
		err = errors.New("--worktree takes no argument; --base says which commits to check with it")
	case isRange && in.Base != "":
		err = errors.New("--base is for mail and patch files; a range names its own base")
	case isRange:
		change, err = review.FromRange(r, from, to)
	default:
		change, series, err = in.fromMail(ctx, c, r)
	}
	if err != nil {
		return nil, nil, err
	}
	for n := range change.Steps {
		if in.OnlyRecipients {
			change.Steps[n].People.Recipients = nil
		}
	}
	change.Address(in.Recipients)
	return change, series, nil
}

func (in Input) fromMail(ctx context.Context, c *config.Config, r *repo.Repo) (*review.Change, *mail.Series, error) {
	messages, wanted, err := in.Messages(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	all, pulls := mail.Assemble(messages)
	if len(all) == 0 && len(pulls) > 0 {
		return nil, nil, fmt.Errorf("this is a pull request; fetch %s %s and check the range", pulls[0].Pull.URL, pulls[0].Pull.Ref)
	}
	series, err := in.choose(all, wanted)
	if err != nil {
		return nil, nil, err
	}
	// b4 and git send-email hand over one patch at a time.
	lone := len(messages) == 1 && messages[0].IsPatch && (in.Lone || in.Args[0] == "-")
	change, err := review.FromSeries(r, series, review.Hints{Base: in.Base, Others: all, Lone: lone})
	return change, series, err
}

// choose finds the one series that is meant, and refuses to guess between unrelated ones.
func (in Input) choose(all []*mail.Series, wanted string) (*mail.Series, error) {
	switch {
	case len(all) == 0:
		return nil, errors.New("the mail holds no patch")
	case in.Series > len(all) || in.Series < 0:
		return nil, fmt.Errorf("--series %d: the mail holds %d series", in.Series, len(all))
	case in.Series > 0:
		return all[in.Series-1], nil
	}
	for _, s := range all {
		if slices.ContainsFunc(s.Messages(), func(m *mail.Message) bool { return m.ID == wanted }) {
			return s, nil
		}
	}
	if queue := mail.Queue(all); queue != nil {
		return queue, nil
	}
	newest := all[0]
	for _, s := range all {
		if s.Version >= newest.Version {
			newest = s
		}
	}
	if !slices.ContainsFunc(all, func(s *mail.Series) bool {
		return s != newest && !newest.Outline().Supersedes(s.Outline()) && !newest.Needs(s)
	}) {
		return newest, nil
	}
	var list []string
	for n, s := range all {
		list = append(list, fmt.Sprintf("  %d: v%d %q, %d of %d patches", n+1, s.Version, s.Title(), len(s.Patches), s.Total))
	}
	return nil, fmt.Errorf("the mail holds %d series; pick one with --series N:\n%s", len(all), strings.Join(list, "\n"))
}
