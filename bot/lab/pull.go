package lab

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// A GitServer offers one repository over HTTP, through git's own backend.
type GitServer struct {
	Host, URL string
	Requests  atomic.Int32
}

// ServeGit starts one, which runs until the test ends.
func ServeGit(t testing.TB, r *Repo) *GitServer {
	backend := &cgi.Handler{
		Path: r.Git("--exec-path") + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	g := &GitServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		g.Requests.Add(1)
		backend.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	g.Host = server.Listener.Addr().String()
	g.URL = server.URL + "/" + filepath.Base(r.Dir)
	return g
}

// PullRequest returns a mail that asks for a tag on top of master. Its Message-ID is made of the title.
func (r *Repo) PullRequest(url, title, tag string) string {
	const text = `From: author@example.org
To: list@example.org
Subject: [GIT PULL] %s
Message-ID: <pull.%x@example.org>

The following changes since commit %s:

are available in the Git repository at:

  %s tags/%s

for you to fetch changes up to %s:
`
	return fmt.Sprintf(text, title, title, r.Git("rev-parse", "master"), url, tag, r.Git("rev-parse", tag))
}
