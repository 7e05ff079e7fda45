package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/service/store"
)

func fetch(t *testing.T, method, address, body string) string {
	t.Helper()
	req, err := http.NewRequest(method, address, strings.NewReader(body))
	lab.Must(t, err)
	resp, err := http.DefaultClient.Do(req)
	lab.Must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	lab.Must(t, err)
	return string(text)
}

// A browser is headless Chromium, driven through WebDriver.
type browser struct {
	t       *testing.T
	session string
}

func newBrowser(t *testing.T) *browser {
	address := lab.FreeAddress(t)
	lab.Start(t, lab.Command(t.TempDir(), "chromedriver", "--port="+address[strings.Index(address, ":")+1:]), address, syscall.SIGTERM)
	flags := `"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--hide-scrollbars", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"`
	if os.Getuid() == 0 {
		flags += `, "--no-sandbox"`
	}
	b := &browser{t, "http://" + address + "/session"}
	var session struct{ SessionID string }
	lab.Must(t, json.Unmarshal(b.do("POST", "", `{"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": [`+flags+`]}}}}`), &session))
	b.session += "/" + session.SessionID
	t.Cleanup(func() { b.do("DELETE", "", "") })
	return b
}

func (b *browser) do(method, path, body string) json.RawMessage {
	b.t.Helper()
	var answer struct{ Value json.RawMessage }
	lab.Must(b.t, json.Unmarshal([]byte(fetch(b.t, method, b.session+path, body)), &answer))
	if bytes.HasPrefix(answer.Value, []byte(`{"error"`)) {
		b.t.Fatalf("%s %s: %.300s", path, body, answer.Value)
	}
	return answer.Value
}

func (b *browser) click(xpath string) {
	b.t.Helper()
	var element map[string]string
	lab.Must(b.t, json.Unmarshal(b.do("POST", "/element", fmt.Sprintf(`{"using": "xpath", "value": %q}`, xpath)), &element))
	for _, id := range element {
		b.do("POST", "/element/"+id+"/click", "{}")
	}
}

func (b *browser) evaluate(expression string) (text string) {
	lab.Must(b.t, json.Unmarshal(b.do("POST", "/execute/sync", fmt.Sprintf(`{"script": %q, "args": []}`, "return String("+expression+")")), &text))
	return text
}

// look checks the page's text, and that it fits a phone. It saves pictures into $SCREENSHOTS, if that is set.
func (b *browser) look(name string, parts ...string) {
	b.t.Helper()
	lab.Eventually(b.t, "the page "+name, func() bool { return strings.Contains(b.evaluate("document.body.innerText"), parts[0]) })
	lab.Contains(b.t, b.evaluate("document.body.innerText"), parts...)
	for _, width := range []int{390, 1100} {
		b.do("POST", "/goog/cdp/execute", fmt.Sprintf(`{"cmd": "Emulation.setDeviceMetricsOverride", "params": {"width": %d, "height": 1400, "deviceScaleFactor": 1, "mobile": false}}`, width))
		lab.Equal(b.t, name+": width and foreign elements", b.evaluate("[document.documentElement.scrollWidth, document.querySelectorAll('script, img, link').length]"), fmt.Sprint(width, ",0"))
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			var encoded string
			lab.Must(b.t, json.Unmarshal(b.do("GET", "/screenshot", ""), &encoded))
			picture, err := base64.StdEncoding.DecodeString(encoded)
			lab.Must(b.t, err)
			lab.Write(b.t, fmt.Sprintf("%s/%s-%d.png", dir, name, width), string(picture))
		}
	}
}

func TestPages(t *testing.T) {
	r, inbox, dir, address := probeKernel(t), lab.NewMailbox(t), t.TempDir(), lab.FreeAddress(t)
	remote := t.TempDir()
	lab.Run(t, "", "git", "clone", "-q", "--bare", "--shared", r.Dir, remote)
	settings := lab.Config(t, dir, r.Dir, "", cacheSetting(t), inbox.Settings(), fmt.Sprintf("[web]\nlisten = %q\n[[watch]]\nurl = %q", address, remote),
		"[[subsystem]]\nname = 'x86'\npaths = ['arch/x86/']\ntrees = ['master']\n[[subsystem]]\nname = 'arm64'\npaths = ['arch/arm64/']\nmode = 'private'")
	for _, name := range []string{"0001-x86-Time-calls-with-a-return-trampoline", "0002-docs-Describe-lapse"} {
		_, text, _ := strings.Cut(lab.Read(t, lab.Project("testdata/demo/"+name+".patch")), "\n")
		inbox.Post(text)
	}
	const hostile = `<img src=x onerror="document.body.remove()"> & <script>`
	private := r.Mails("master", r.Commit("master", "arm64: Kept quiet", lab.Append("arch/arm64/kernel/ftrace.c", "\n")), "--to=list@example.org")[0]
	inbox.Post(private, r.Mails("master", r.Commit("master", hostile+acked, lab.Append(asmFile, "nop\n")), "--to=list@example.org")[0])
	for day, edits := range []patch{{pointAtIt}, {pointAtIt, dropEndbr, bareReturn}, {bareReturn}} {
		lab.Run(t, remote, "git", "tag", fmt.Sprint("next-2026010", day+1), r.Commit("master", "x86: A change"+acked, edits...))
		serveOnce(t, settings)
	}
	lab.Equal(t, "reviews", status(t, settings).States[store.Faulty], 3)
	lab.Start(t, lab.Command("", "kvet", "serve", "--config", settings), address, syscall.SIGTERM)
	site, b := "http://"+address, newBrowser(t)

	b.do("POST", "/url", fmt.Sprintf(`{"url": %q}`, site))
	b.look("list", hostile, "withheld", "nothing to report", "whose mode is shadow")
	b.click("//select[@name='rule']/option[.='ptregs']")
	b.click("//button")
	lab.Eventually(t, "the filter", func() bool { return b.evaluate("document.querySelectorAll('.rows li').length") == "1" })
	b.click("//a[contains(., 'return trampoline')]")
	b.look("report", "Patch 1: x86: Time calls", "pushq $lapse_return", "&lapse_return", "+\tRET", "build log", "shadow")
	page := b.evaluate("location.href")
	lab.Contains(t, fetch(t, "GET", page+"/config", ""), "CONFIG_X86_KERNEL_IBT=y")
	lab.Contains(t, fetch(t, "GET", page+"/log", ""), "-o arch/x86/kernel/lapse.o")
	lab.Contains(t, fetch(t, "GET", strings.Replace(page, "/reviews", "/api/reviews", 1), ""), `"rule": "ptregs"`)
	b.click("//nav/a[.='linux-next']")
	b.look("next", "linux-next by day", "next-20260102 2 new, 0 fixed", "next-20260103 0 new, 1 fixed")
	b.click("//nav/a[.='Subsystems']")
	b.look("subsystems", "would have said", "1\nonly recorded", "1\nwithheld")

	found := fetch(t, "GET", site+"/api/reviews?id="+url.QueryEscape(lab.ID(t, private)), "")
	lab.Contains(t, found, `"state": "withheld"`, `"id": 2`)
	leaks := found + fetch(t, "GET", site+"/reviews/2", "") + fetch(t, "GET", site+"/api/reviews/2", "")
	if strings.Contains(leaks, "archcc") || strings.Contains(fetch(t, "GET", site+"/?state=faulty", ""), "Kept quiet") {
		t.Errorf("a private result shows:\n%s", leaks)
	}
	lab.Equal(t, "health", fetch(t, "GET", site+"/healthz", ""), "ok\n")
	lab.Contains(t, fetch(t, "GET", site+"/metrics", ""), "kvet_queue_depth 0", "kvet_review_seconds_count 5", "kvet_source_lag_seconds{", "kvet_mail_sent_total 0")
}
