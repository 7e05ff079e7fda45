package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"kvet/bot/compare/evidence"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

func TestMailIsShownWhole(t *testing.T) {
	v := visit(t)
	v.add(store.Review{State: store.Faulty, Subsystems: []string{"arm"}}, rules.Error)
	draft := mail.Draft{
		From:    mail.Address{Email: "bot@example.org"},
		To:      []mail.Address{{Name: "Äuthor", Email: "author@example.org"}},
		Cc:      []mail.Address{{Email: "list@example.org"}},
		Subject: "Re: ü",
		Body:    "Before\n---\ndiff --git a/x b/x\n" + strings.Repeat("long=", 300) + "\n-- \nThe signature\n",
	}
	v.fill(func(tx *store.Tx) {
		tx.Outbox().Add(&store.Mail{MessageID: "a", Review: 1, State: store.Held, Public: true, Raw: []byte("Subject: forged\n\n")})
		tx.Outbox().Add(&store.Mail{MessageID: "b", Review: 1, State: store.Shadow, Public: true, Raw: draft.Bytes()})
		tx.Outbox().Add(&store.Mail{MessageID: "c", Review: 1, State: store.Sent, Public: true, Recipients: []string{"pruned@example.org"}})
	})
	lab.Contains(t, v.read("/reviews/1"), "Äuthor", "Cc:</b> list@example.org", "Re: ü", draft.Body,
		"no longer kept. It was addressed to pruned@example.org", "To opt in, write to the operator, operator@example.org")
	lab.Equal(t, "the raw mail", v.read("/reviews/1/mail/1"), string(draft.Bytes()))
}

func TestTimesHaveAZoneAndTheChartHasDates(t *testing.T) {
	v := visit(t)
	v.add(store.Review{Kind: store.Scan, State: store.Clean, Title: "next-20260102", Arrived: time.Date(2026, 1, 3, 4, 5, 0, 0, time.UTC)})
	lab.Contains(t, v.read("/next"), "<time>2026-01-02</time>")
	lab.Contains(t, v.read("/"), "2026-01-03 04:05 UTC")
	lab.Contains(t, v.read("/reviews/1"), "2026-01-03 04:05 UTC")
}

func describeFiles(result *report.Report, paths ...string) []string {
	files, others := changedFiles(result, paths)
	var all []string
	for _, f := range files {
		all = append(all, fmt.Sprintf("%s %q %q %s", f.File, f.Targets, f.Unchecked, f.Remark))
	}
	for _, u := range others {
		all = append(all, "also "+u.File)
	}
	return all
}

func TestEachFileHasItsTargetsOrAReason(t *testing.T) {
	result := &report.Report{
		Config: "defconfig",
		Evidence: []evidence.Record{
			{File: "a.c", Patch: 1, State: evidence.IsCompiled, Targets: []string{"one"}},
			{File: "a.c", Patch: 2, State: evidence.IsCompiled, Targets: []string{"one", "two"}},
			{File: "a.c", Patch: 2, State: evidence.IsUnchecked, Reason: "off", Added: []evidence.Range{{3, 4}}},
			{File: "b.c", State: evidence.IsProse},
			{File: "c.c", State: evidence.IsCompiled},
		},
		Unchecked: []evidence.Unchecked{{File: "a.c", Reason: "off"}, {File: "untouched.c", Reason: "budget"}},
	}
	lab.Equal(t, "files", describeFiles(result), []string{
		`a.c ["one" "two"] ["off (2 changed lines)"] `,
		`b.c [] [] nothing to compile: only comments, blank lines or help text changed`,
		`c.c ["x86-64 defconfig"] [] `,
		`also untouched.c`,
	})

	result.Config += "; profile clang: defconfig"
	lab.Contains(t, describeFiles(result)[2], "one or more of: x86-64 defconfig; profile clang: defconfig")
}

func TestFilesOfAReportWithoutEvidence(t *testing.T) {
	result := &report.Report{Config: "defconfig", Unchecked: []evidence.Unchecked{{File: "a.c", Reason: "off"}}}
	lab.Equal(t, "files", describeFiles(result, "a.c", "b.c", "Documentation/c.rst"), []string{
		`a.c [] ["off"] `,
		`b.c [] [] checked for x86-64 defconfig; the kvet of that time did not record which objects read the file`,
		`Documentation/c.rst [] [] nothing to compile: it is documentation`,
	})
}

func TestAFixClaimsOnlyWhatWasRebuilt(t *testing.T) {
	v := visit(t, "[web]\nurl = 'https://kvet.example.org'")
	v.add(store.Review{State: store.Faulty})
	v.fill(func(tx *store.Tx) {
		tx.Reviews().SaveReport(1, &report.Report{
			Config:  "defconfig; profile clang: defconfig",
			Patches: []report.Patch{{Number: 1}, {Number: 2}, {Number: 3}},
			Findings: []rules.Finding{
				{ID: "a", Patch: 1, Severity: rules.Error, Object: "a.o", Fix: "first\n", FixNote: "ENDBR is a guess."},
				{ID: "b", Patch: 1, Severity: rules.Error, Object: "b.o"},
				{ID: "c", Patch: 3, Severity: rules.Error, Object: "c.o", Fix: "second\n", Profile: "clang"},
				{ID: "d", Patch: 3, Severity: rules.Warning, Object: "c.o", Fix: "second\n", BuiltFor: "kCFI"},
			},
		})
	})
	cards := strings.Split(v.read("/reviews/1"), `<article class="fix">`)
	lab.Contains(t, cards[1], "again for x86-64 defconfig.", "covered <code>a.o</code> and", "ENDBR is a guess.",
		"It leaves 1 other finding", "not tried with the 2 later patches", "curl -sf https://kvet.example.org/reviews/1/fix/1 | git apply")
	lab.Contains(t, cards[2], "again for the profile clang and for kCFI.")
	lab.Equal(t, "the last patch's card has limits", strings.Contains(cards[2], "It leaves") || strings.Contains(cards[2], "later patch"), false)
	lab.Equal(t, "the raw diff", v.read("/reviews/1/fix/2"), "second\n-- \nkvet\n")
}

func TestAFaultNamesAllThatIsFoldedIntoIt(t *testing.T) {
	v := visit(t)
	v.add(store.Review{State: store.Faulty})
	ret := rules.Finding{ID: "a", Rule: "sls", Severity: rules.Error, Patch: 1, Object: "a.o", Symbol: "f", Message: "missing int3", Fix: "a diff\n"}
	twin := ret
	twin.ID, twin.Rule, twin.Message = "b", "thunk", "a naked return"
	pointer := rules.Finding{ID: "c", Rule: "endbr", Severity: rules.Error, Patch: 1, Object: "c.o", Symbol: "g", Target: "label"}
	another := pointer
	another.ID, another.Object, another.File, another.Line = "d", "d.o", "d.c", 7
	result := &report.Report{Patches: []report.Patch{{Number: 1}}, Findings: []rules.Finding{ret, twin, pointer, another}}
	v.fill(func(tx *store.Tx) { tx.Reviews().SaveReport(1, result) })
	lab.Contains(t, v.read("/reviews/1"), `Also: a naked return <code class="rule">thunk`, "d.c:7, in d.o: g", "curl -sf http://example.com/reviews/1/fix/1 |")
}

func TestEachTreeHasItsOwnChart(t *testing.T) {
	v := visit(t)
	for _, tree := range []string{"linux-next", "other"} {
		v.add(store.Review{Kind: store.Scan, State: store.Clean, Sender: tree, Title: "next-20260102"})
	}
	lab.Contains(t, v.read("/next"), "<h2>linux-next</h2>", "<h2>other</h2>", `"dim">other · `)
}
