// Package patchwork posts checks through Patchwork's REST API.
package patchwork

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A Client talks to one Patchwork.
type Client struct {
	URL       string // of the site, without /api
	Token     string
	UserAgent string
	Timeout   time.Duration
}

// A Check is a verdict on one patch. A later one with the same context replaces it.
type Check struct {
	State       string `json:"state"` // pending, success, warning or fail
	Context     string `json:"context"`
	TargetURL   string `json:"target_url,omitempty"`
	Description string `json:"description"`
}

// ErrUnknown means that Patchwork has not ingested the patch, or not yet.
var ErrUnknown = errors.New("patchwork does not have the patch")

// errNotFound is wrapped by a 404 of the API itself, as opposed to one of a server in front of it.
var errNotFound = errors.New("not found")

// The filter by Message-ID came with this version of the API.
const api = "/api/1.2"

var nextPage = regexp.MustCompile(`<([^>]+)>;\s*rel="next"`)

// Find returns the number of the project's patch with that Message-ID.
func (c *Client) Find(ctx context.Context, project, messageID string) (int, error) {
	page := c.URL + api + "/patches/?" + url.Values{"project": {project}, "msgid": {messageID}}.Encode()
	const mostPages = 10
	for range mostPages {
		body, header, err := c.do(ctx, http.MethodGet, page, nil)
		if err != nil {
			return 0, err
		}
		var patches []struct {
			ID        int    `json:"id"`
			MessageID string `json:"msgid"`
		}
		if err := json.Unmarshal(body, &patches); err != nil {
			return 0, fmt.Errorf("patchwork's answer is no list of patches: %w", err)
		}
		// Patchwork ignores a filter that it does not know, so its answer proves nothing.
		for _, p := range patches {
			if p.MessageID == "<"+messageID+">" {
				return p.ID, nil
			}
		}
		next := nextPage.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
		if next == nil {
			break
		}
		// Only the query is taken, so the token goes nowhere else, whatever a proxy made of the link.
		_, query, _ := strings.Cut(next[1], "?")
		page = c.URL + api + "/patches/?" + query
	}
	return 0, c.whyUnknown(ctx, project)
}

// whyUnknown tells a patch that has yet to come from a misspelt project, whose list is just as empty.
func (c *Client) whyUnknown(ctx context.Context, project string) error {
	_, _, err := c.do(ctx, http.MethodGet, c.URL+api+"/projects/"+url.PathEscape(project)+"/", nil)
	if !errors.Is(err, errNotFound) {
		return ErrUnknown
	}
	// The filter takes a name in any case, though the project's own address does not.
	query := url.Values{"project": {project}, "per_page": {"1"}}
	body, _, err := c.do(ctx, http.MethodGet, c.URL+api+"/patches/?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	var patches []struct{}
	if json.Unmarshal(body, &patches) == nil && len(patches) > 0 {
		return ErrUnknown
	}
	return fmt.Errorf("patchwork has no project %q; subsystem.patchwork takes the name in the project's URL", project)
}

// Post adds a check to a patch.
func (c *Client) Post(ctx context.Context, patch int, check Check) error {
	body, err := json.Marshal(check)
	if err != nil {
		return err
	}
	address := fmt.Sprintf("%s%s/patches/%d/checks/", c.URL, api, patch)
	_, _, err = c.do(ctx, http.MethodPost, address, body)
	return err
}

func (c *Client) do(ctx context.Context, method, address string, body []byte) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Authorization", "Token "+c.Token)
	req.Header.Set("User-Agent", c.UserAgent)
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	// A redirect would turn a POST into a GET, which succeeds and does nothing.
	stayPut := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := http.Client{Timeout: c.Timeout, CheckRedirect: stayPut}
	resp, err := client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, 16<<20))
	if resp.StatusCode == http.StatusNotFound && json.Valid(answer) {
		return nil, nil, fmt.Errorf("patchwork: %s: %w", req.URL.Path, errNotFound)
	}
	if resp.StatusCode/100 != 2 {
		return nil, nil, fmt.Errorf("patchwork answered %q: %.200s", resp.Status, answer)
	}
	return answer, resp.Header, err
}
