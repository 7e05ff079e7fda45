package mail

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	threadView = regexp.MustCompile(`(/(T|t|raw|mbox|t\.mbox\.gz|t\.atom))?/?$`)
	// redirectors know a message by its ID alone, and serve no mail themselves.
	redirectors = []string{"patch.msgid.link", "msgid.link", "lkml.kernel.org"}

	// Patchwork shows a patch under its Message-ID or under a number, and a series under a number.
	patchworkByID     = regexp.MustCompile(`/project/[^/]+/(?:patch|cover)(/).`)
	patchworkByNumber = regexp.MustCompile(`^(.*/(patch|cover|series)/\d+)(/(mbox|raw))?/?$`)
	patchworkList     = regexp.MustCompile(`^(.*)/project/[^/]+/list/?$`)
	digits            = regexp.MustCompile(`^\d+$`)
)

// ParseLink splits a link to a message into the archive's URL and the Message-ID. The archive is empty
// for a site that is none, such as Patchwork or patch.msgid.link.
func ParseLink(link string) (archive, id string, err error) {
	u, err := url.Parse(link)
	if err != nil {
		return "", "", err
	}
	path := threadView.ReplaceAllString(u.EscapedPath(), "")
	slash := strings.LastIndexByte(path, '/')
	inPatchwork := patchworkByID.FindStringSubmatchIndex(path)
	if inPatchwork != nil {
		slash = inPatchwork[2] // a slash in the ID may stand as it is
	}
	if u.Host == "" || slash < 0 {
		return "", "", fmt.Errorf("%s is not a link to a message: it needs a host and a path", link)
	}
	id, err = url.PathUnescape(path[slash+1:])
	if err != nil || !strings.Contains(id, "@") {
		return "", "", fmt.Errorf("%s is not a link to a message: it ends in no Message-ID", link)
	}
	inbox := path[:slash]
	switch {
	case slices.Contains(redirectors, strings.ToLower(u.Hostname())):
		return "", id, nil
	case inPatchwork != nil:
		return "", strings.ReplaceAll(id, "%2F", "/"), nil // Patchwork may escape a slash twice
	case inbox == "" || inbox == "/r": // lore's short forms know messages, but not threads
		inbox = "/all"
	}
	return u.Scheme + "://" + u.Host + inbox, id, nil
}

// Link returns the URL of a message in an archive.
func Link(archive, id string) string {
	return strings.TrimRight(archive, "/") + "/" + url.PathEscape(id) + "/"
}

// Follow fetches the thread that a link leads to, and says which message it names, if it names one.
// Where the link's site has no threads, that of the message comes from the usual archive.
func (l *Lore) Follow(ctx context.Context, link, usualArchive string) (thread []*Message, id string, err error) {
	if mbox, isSeries := patchworkMbox(link); mbox != "" {
		thread, err = l.mailbox(ctx, http.MethodGet, mbox)
		switch {
		case err != nil:
			return nil, "", err
		case len(thread) == 0:
			return nil, "", errors.New(mbox + " holds no mail")
		case isSeries:
			return thread, "", nil
		}
		id = thread[0].ID
		thread, err = l.Thread(ctx, usualArchive, id)
		return thread, id, err
	}
	archive, id, err := ParseLink(link)
	if err != nil {
		return nil, "", err
	}
	if archive == "" {
		archive = usualArchive
	}
	thread, err = l.Thread(ctx, archive, id)
	return thread, id, err
}

// patchworkMbox returns where Patchwork has the mail that a link names by a number, or "" for any other link.
func patchworkMbox(link string) (mbox string, isSeries bool) {
	u, err := url.Parse(link)
	if err != nil {
		return "", false
	}
	site := u.Scheme + "://" + u.Host
	if m := patchworkByNumber.FindStringSubmatch(u.EscapedPath()); m != nil {
		return site + m[1] + "/mbox/", m[2] == "series"
	}
	series := u.Query().Get("series")
	if m := patchworkList.FindStringSubmatch(u.EscapedPath()); m != nil && digits.MatchString(series) {
		return site + m[1] + "/series/" + series + "/mbox/", true
	}
	return "", false
}
