//go:build measure

package measure

import (
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/service"
	"kvet/bot/service/store"
)

// TestLoad has serve take mail in from a real public-inbox: series of a cover and four patches, each
// with five answers, twenty series interleaved at a time.
func TestLoad(t *testing.T) {
	fmt.Println("| Messages | Series | Time | Peak memory |\n|--:|--:|--:|--:|")
	for _, total := range []int{10_000, 100_000} {
		archive := lab.NewArchive(t)
		var script strings.Builder
		for n := range total {
			series, part := n/200*20+n%20, n/20%10
			subject, parent, body := fmt.Sprintf("[PATCH %d/4] change %d", part, series), fmt.Sprintf("In-Reply-To: <%d.0@example.org>\n", series), ""
			switch {
			case part == 0:
				parent = ""
			case part > 4:
				subject = "Re: " + subject
			default:
				body = fmt.Sprintf("--- a/drivers/%d.c\n+++ b/drivers/%[1]d.c\n@@ -0,0 +1,60 @@\n", series) + strings.Repeat(fmt.Sprintf("+\tsome_code(%d);\n", n), 60)
			}
			fmt.Fprintf(&script, "commit refs/heads/master\ncommitter A <a@example.org> %d +0000\ndata 0\nM 100644 inline m\n%s", 1e9+n, data(fmt.Sprintf(
				"From: dev%d@example.org\nSubject: %s\nMessage-ID: <%d.%d@example.org>\n%s\n%s\n%s", series%500, subject, series, part, parent, strings.Repeat("Some prose.\n", 200), body)))
		}
		fastImport(t, archive.Epoch(0), script.String())
		script.Reset()
		settings := lab.Config(t, t.TempDir(), lab.Kernel(t), "", archive.Settings(), "[[subsystem]]\nentry = 'X86 ARCHITECTURE (32-BIT AND 64-BIT)'")
		c := measure(t, lab.Command("", "kvet", "serve", "--once", "--config", settings))
		status := lab.JSON[service.Status](t, lab.Kvet(t, "", "status", "--config", settings, "--format", "json"))
		lab.Equal(t, "complete series", status.States[store.Skipped], total/10)
		fmt.Printf("| %d | %d | %.0f s | %d MB |\n", total, total/10, c.seconds, c.megabytes)
	}
}
