package mail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
)

// A manifest is public-inbox's list of the epochs of one list.
type manifest struct {
	// fingerprints has one for each epoch that holds mail. It changes when the epoch does.
	fingerprints map[int]string
	// ifChanged holds the headers that ask for the manifest only if it is no longer this one.
	ifChanged http.Header
}

func (m *manifest) epochs() []int { return slices.Sorted(maps.Keys(m.fingerprints)) }

// fetchManifest returns the known manifest, which may be nil, if the server says that it is still current.
func (in *Inbox) fetchManifest(ctx context.Context, known *manifest) (*manifest, error) {
	var conditions http.Header
	if known != nil {
		conditions = known.ifChanged
	}
	resp, err := in.Lore.request(ctx, http.MethodGet, in.URL+"/manifest.js.gz", conditions)
	if known != nil && errors.Is(err, errNotModified) {
		return known, nil
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	fingerprints, err := readManifest(resp.Body, path.Base(in.URL))
	if err != nil {
		return nil, fmt.Errorf("the manifest of %s: %w", in.URL, err)
	}
	m := &manifest{fingerprints: fingerprints, ifChanged: http.Header{}}
	if tag := resp.Header.Get("ETag"); tag != "" {
		m.ifChanged.Set("If-None-Match", tag)
	}
	if modified := resp.Header.Get("Last-Modified"); modified != "" {
		m.ifChanged.Set("If-Modified-Since", modified)
	}
	return m, nil
}

var epochPath = regexp.MustCompile(`([^/]+)/git/(\d{1,9})\.git$`)

// readManifest returns the fingerprints of a list's epochs. A list without mail has none.
func readManifest(r io.Reader, list string) (map[int]string, error) {
	data, err := readAll(r)
	if err != nil {
		return nil, err
	}
	var repositories map[string]struct{ Fingerprint string }
	if err := json.Unmarshal(data, &repositories); err != nil {
		return nil, err
	}
	fingerprints := map[int]string{}
	for name, repository := range repositories {
		if m := epochPath.FindStringSubmatch(name); m != nil && m[1] == list {
			epoch, _ := strconv.Atoi(m[2]) // nine digits always fit
			fingerprints[epoch] = repository.Fingerprint
		}
	}
	if len(fingerprints) == 0 && len(repositories) > 0 {
		return nil, fmt.Errorf("it lists no epoch of %q", list)
	}
	return fingerprints, nil
}
