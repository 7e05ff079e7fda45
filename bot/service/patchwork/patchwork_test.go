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

// mock returns a client for a Patchwork whose project "arm" has one patch.
func mock(t *testing.T) *Client {
	server := lab.NewPatchwork(t, "arm")
	server.Ingest("<a+b&c@example.org>")
	return &Client{URL: server.URL, Token: lab.Password, Timeout: time.Minute}
}

func TestAWrongProjectIsNamed(t *testing.T) {
	c := mock(t)
	for _, project := range []string{"arm", "ARM", "1"} {
		patch, err := c.Find(t.Context(), project, "a+b&c@example.org")
		lab.Must(t, err)
		lab.Equal(t, project, patch, 1)
		_, err = c.Find(t.Context(), project, "later@example.org")
		lab.Equal(t, project, err, ErrUnknown)
	}
	_, err := c.Find(t.Context(), "arm64", "a+b&c@example.org")
	lab.Fails(t, err, `no project "arm64"`)
}

func TestARefusalHasPatchworksReason(t *testing.T) {
	c := mock(t)
	check := Check{State: "fail", Context: "kvet"}
	lab.Must(t, c.Post(t.Context(), 1, check))
	lab.Fails(t, c.Post(t.Context(), 999, check), "patches/999", "not found")
	check.TargetURL = "http://kvet:8080/reviews/1"
	lab.Fails(t, c.Post(t.Context(), 1, check), "400", "target_url", "Enter a valid URL")
	c.Token = "wrong"
	_, err := c.Find(t.Context(), "arm", "a+b&c@example.org")
	lab.Fails(t, err, "403", "Invalid token")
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
