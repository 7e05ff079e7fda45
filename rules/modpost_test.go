package rules

import (
	"testing"

	"kvet/bot/lab"
)

const sampleModpost = `
static int secref_whitelist(void)
{
	if (match(fromsec, PATTERNS(DATA_SECTIONS)) &&
	    match(tosec, PATTERNS(ALL_INIT_SECTIONS)) &&
	    match(fromsym, PATTERNS("*_early", // with a "remark in quotes"
				    "*_boot")))
		return 0;
	if (match(fromsec, PATTERNS(DATA_SECTIONS)) &&
	    match(tosec, PATTERNS(EXIT_SECTIONS)) &&
	    match(fromsym, PATTERNS("*_late")))
		return 0;
	if (match(fromsec, PATTERNS(ALL_TEXT_SECTIONS)) &&
	    match(fromsym, PATTERNS("*_code")))
		return 0;
}
`

func TestExemptionsComeFromTheTree(t *testing.T) {
	m := ReadModpost([]byte(sampleModpost), nil)
	for _, c := range []struct {
		variable, section string
		exempt            bool
	}{
		{"a_early", ".init.text", true},
		{"a_boot", ".init.data", true},
		{"a_early", ".exit.text", false},
		{"a_late", ".exit.text", true},
		{"a_late", ".init.text", false},
		{"a_code", ".init.text", false},
		{"a_ops", ".init.text", false},
	} {
		lab.Equal(t, c.variable+" to "+c.section, m.exempts(c.variable, c.section), c.exempt)
	}
	lab.Equal(t, "without a tree", Modpost{}.exempts("a_ops", ".init.text"), true)
}

func TestRealModpostIsUnderstood(t *testing.T) {
	m := ReadModpost([]byte(lab.Read(t, lab.Kernel(t)+"/"+ModpostSource)), nil)
	lab.Equal(t, "read", len(m.exemptions) > 0, true)
	lab.Equal(t, "*_ops", m.exempts("board_ops", ".init.text"), true)
	lab.Equal(t, "another name", m.exempts("board", ".init.text"), false)
}

func FuzzModpost(f *testing.F) {
	f.Add([]byte(sampleModpost))
	f.Fuzz(func(t *testing.T, source []byte) {
		if ReadModpost(source, nil).exempts("a_early", ".text") {
			t.Error("an exemption is for a section that lasts")
		}
	})
}
