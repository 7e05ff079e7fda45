package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A Patchwork is a mock that answers kvet's requests as Patchwork 3.1 does. It has one project, whose
// number is 1, and whose maintainer's token is Password.
type Patchwork struct {
	URL     string
	project string

	mu      sync.Mutex
	patches []string // Message-IDs; the first patch has number 1
	checks  map[int][]string
}

const patchworkNotFound = `{"detail":"Not found."}`

// NewPatchwork starts one.
func NewPatchwork(t testing.TB, project string) *Patchwork {
	p := &Patchwork{project: project, checks: map[int][]string{}}
	api := http.NewServeMux()
	api.HandleFunc("GET /api/1.2/patches/{$}", p.listPatches)
	api.HandleFunc("GET /api/1.2/projects/{name}/{$}", p.showProject)
	api.HandleFunc("POST /api/1.2/patches/{number}/checks/{$}", p.addCheck)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A wrong token is refused even where none is needed.
		if r.Header.Get("Authorization") != "Token "+Password {
			http.Error(w, `{"detail":"Invalid token."}`, http.StatusForbidden)
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		api.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Ingest adds a patch. Its Message-ID has its angle brackets.
func (p *Patchwork) Ingest(messageID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.patches = append(p.patches, messageID)
}

// Checks returns the state and the link of each check that a patch was given.
func (p *Patchwork) Checks(patch int) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.checks[patch])
}

// listPatches gives an empty list, and no error, for a project that does not exist.
func (p *Patchwork) listPatches(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	known := strings.EqualFold(query.Get("project"), p.project) || query.Get("project") == "1"
	var found []string
	for n, id := range p.patches {
		wanted := !query.Has("msgid") || id == "<"+query.Get("msgid")+">"
		if known && wanted {
			found = append(found, fmt.Sprintf(`{"id":%d,"msgid":%q}`, n+1, id))
		}
	}
	query.Set("page", "1")
	page := p.URL + r.URL.Path + "?" + query.Encode()
	w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="first", <%s>; rel="last"`, page, page))
	fmt.Fprintf(w, "[%s]", strings.Join(found, ","))
}

func (p *Patchwork) showProject(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if name != p.project && name != "1" {
		http.Error(w, patchworkNotFound, http.StatusNotFound)
		return
	}
	fmt.Fprintf(w, `{"id":1,"link_name":%q}`, p.project)
}

func (p *Patchwork) addCheck(w http.ResponseWriter, r *http.Request) {
	patch, err := strconv.Atoi(r.PathValue("number"))
	if err != nil || patch < 1 || patch > len(p.patches) {
		http.Error(w, patchworkNotFound, http.StatusNotFound)
		return
	}
	var check struct {
		State string `json:"state"`
		Link  string `json:"target_url"`
	}
	err = json.NewDecoder(r.Body).Decode(&check)
	switch {
	case err != nil || !slices.Contains([]string{"pending", "success", "warning", "fail"}, check.State):
		http.Error(w, `{"state":["not a valid choice"]}`, http.StatusBadRequest)
	case check.Link != "" && !hasFullHostName(check.Link):
		http.Error(w, `{"target_url":["Enter a valid URL."]}`, http.StatusBadRequest)
	default:
		p.checks[patch] = append(p.checks[patch], check.State+" "+check.Link)
		w.WriteHeader(http.StatusCreated)
	}
}

func hasFullHostName(link string) bool {
	u, err := url.Parse(link)
	return err == nil && (u.Hostname() == "localhost" || strings.Contains(u.Hostname(), "."))
}
