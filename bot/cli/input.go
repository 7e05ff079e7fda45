// Package cli holds what someone at a terminal needs around a review: reading what they name,
// making the fixes, listing recipients, the git hook, and checking the machine.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/config"
	"kvet/mail"
)

// An Input is what the user asked to have checked.
type Input struct {
	// Args are one range, or any number of files, directories, Message-IDs, links and "-".
	// With none, it is the current branch.
	Args  []string
	Stdin io.Reader
	Base  string
	// Series picks one of several, counting from 1.
	Series   int
	WorkTree bool
	// Lone means that the one file is a patch on its way out, so it was made from a commit of the branch.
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
	_, _, isRange := in.commitRange()
	return len(in.Args) > 0 && !isRange
}

// commitRange returns the two ends, if the input is a range of commits.
func (in Input) commitRange() (from, to string, ok bool) {
	if len(in.Args) != 1 {
		return "", "", false
	}
	arg := in.Args[0]
	climbs := strings.Contains("/"+arg, "/../")
	if exists(arg) || climbs || isLink(arg) || isMessageID(arg) {
		return "", "", false
	}
	from, to, ok = strings.Cut(arg, "..")
	return from, strings.TrimPrefix(to, "."), ok
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// knownSite matches a link that was copied without its scheme. With any other host, that could be a path.
var knownSite = regexp.MustCompile(`(?i)^((lore|lkml|patchwork)\.kernel\.org|(patch\.)?msgid\.link)/`)

func withScheme(arg string) string {
	if knownSite.MatchString(arg) {
		return "https://" + arg
	}
	return arg
}

func isLink(arg string) bool {
	arg = strings.ToLower(withScheme(arg))
	return strings.HasPrefix(arg, "http://") || strings.HasPrefix(arg, "https://")
}

func isMessageID(arg string) bool {
	local, domain, _ := strings.Cut(arg, "@")
	if local == "" || domain == "" {
		return false
	}
	likeFile := filepath.IsAbs(arg) || strings.Contains(domain, "/") ||
		slices.Contains([]string{".mbox", ".patch", ".eml"}, filepath.Ext(arg))
	// As in "main@{1}", "@..topic" and "main..@~1".
	likeRevision := strings.Contains(domain, "{") || strings.Contains(domain, "..") || strings.HasSuffix(local, "..")
	return !likeFile && !likeRevision
}

// Change turns the input into commits. The series is nil unless the input is mail.
func (in Input) Change(ctx context.Context, c *config.Config, r *git.Repo) (change *check.Change, series *mail.Series, err error) {
	from, to, isRange := in.commitRange()
	switch {
	case len(in.Args) == 0:
		change, err = check.FromBranch(ctx, r, in.Base, in.WorkTree)
	case in.WorkTree:
		err = errors.New("--worktree takes no argument; --base says which commits to check with it")
	case isRange && in.Base != "":
		err = errors.New("--base is for mail and patch files; a range names its own base")
	case isRange:
		change, err = check.FromRange(r, from, to)
	default:
		change, series, err = in.fromMail(ctx, c, r)
	}
	if err != nil {
		return nil, nil, err
	}
	if in.OnlyRecipients {
		for n := range change.Steps {
			change.Steps[n].People.Recipients = nil
		}
	}
	change.Address(in.Recipients)
	return change, series, nil
}
