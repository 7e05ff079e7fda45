package patchwork

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"kvet/bot/lab"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &Client{URL: server.URL, Token: "secret", UserAgent: "kvet/1.0", Timeout: time.Minute}
}

func TestFindFollowsPagesOnItsOwnServer(t *testing.T) {
	const id = "a+b&c@example.org"
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the token went to another server") })
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		q := r.URL.Query()
		lab.Equal(t, "request", []string{r.URL.Path, q.Get("project"), q.Get("msgid")}, []string{"/api/1.2/patches/", "arm", id})
		if q.Get("page") == "" {
			w.Header().Set("Link", fmt.Sprintf(`<%s/api/patches/?%s&page=2>; rel="next"`, other.URL, r.URL.RawQuery))
			fmt.Fprint(w, `[{"id": 1, "msgid": "<other@example.org>"}]`)
			return
		}
		fmt.Fprintf(w, `[{"id": 2, "msgid": "<%s>"}]`, id)
	})
	patch, err := c.Find(t.Context(), "arm", id)
	lab.Must(t, err)
	lab.Equal(t, "patch", patch, 2)
}

func TestFindGivesUpOnEndlessPages(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `</?page=2>; rel="next"`)
		fmt.Fprint(w, `[{"id": 1, "msgid": "<other@example.org>"}]`)
	})
	_, err := c.Find(t.Context(), "arm", "a@example.org")
	lab.Equal(t, "error", err, ErrUnknown)
}

func TestAWrongProjectIsNamed(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/1.2/patches/":
			fmt.Fprint(w, "[]")
		case "/api/1.2/projects/netdevbpf/":
			fmt.Fprint(w, `{"id": 1, "link_name": "netdevbpf"}`)
		default:
			http.Error(w, `{"detail": "Not found."}`, http.StatusNotFound)
		}
	})
	_, err := c.Find(t.Context(), "netdevbpf", "a@example.org")
	lab.Equal(t, "error", err, ErrUnknown)
	_, err = c.Find(t.Context(), "netdev", "a@example.org")
	lab.Fails(t, err, `no project "netdev"`)
}

func TestFindRefusesAWebPage(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in") })
	_, err := c.Find(t.Context(), "arm", "a@example.org")
	lab.Fails(t, err, "no list of patches")
}

func TestPost(t *testing.T) {
	var got []string
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got = []string{r.Method, r.URL.Path, r.Header.Get("Authorization"), r.UserAgent(), string(body)}
		w.WriteHeader(http.StatusCreated)
	})
	lab.Must(t, c.Post(t.Context(), 7, Check{State: "fail", Context: "kvet", Description: `1 "error"`}))
	body := `{"state":"fail","context":"kvet","description":"1 \"error\""}`
	lab.Equal(t, "request", got, []string{"POST", "/api/1.2/patches/7/checks/", "Token secret", "kvet/1.0", body})
}

func TestARedirectedPostIsAFailure(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/moved", http.StatusMovedPermanently)
		}
	})
	lab.Fails(t, c.Post(t.Context(), 7, Check{}), "301")
}
