package fix

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"kvet/bot/lab"
	"kvet/rules"
)

func apply(t *testing.T, text string, edits []Edit) string {
	edits, _ = Merge(nil, edits)
	files, _, err := gitdiff.Parse(strings.NewReader(Diff(edits, func(string) []byte { return []byte(text) })))
	lab.Must(t, err)
	var out bytes.Buffer
	lab.Must(t, gitdiff.Apply(&out, strings.NewReader(text), files[0]))
	return out.String()
}

func TestProposals(t *testing.T) {
	for _, c := range []struct {
		file, old, text string
		repair          rules.Repair
		want            string
	}{
		{"a.S", "", "other: ret\nf:\n\tretq # done\n", rules.UseRET, "other: ret\nf:\n\tRET # done\n"},
		{"a.c", "", "int ret;\n\t\"\\tret\\n\"\t\\\n", rules.UseRET, "int ret;\n\tASM_RET\t\\\n"},
		{"a.c", "", `asm("f: nop; ret; nop");`, rules.UseRET, `asm("f: nop; " ASM_RET "; nop");`},
		{"a.S", "", "f:\n\tjmp *%rax\n", rules.AddInt3, "f:\n\tjmp *%rax\n\tint3\n"},
		{"a.c", "", "\"jmp *%rdi\\n\"\n", rules.AddInt3, "\"jmp *%rdi\\n\\tint3\\n\"\n"},
		{"a.S", "", "SYM_CODE_START(f)\n\tnop\n", rules.AddEndbr, "SYM_CODE_START(f)\n\tENDBR\n\tnop\n"},
		{"a.c", "", "\t\"f:\\n\"\n", rules.Annotate, "\t\"f:\\n\"\n\tANNOTATE_NOENDBR\n"},
		{"a.c", "", "\"f: nop\"\n", rules.GuessEndbr, "\"f:\" ASM_ENDBR \" nop\"\n"},
		{"a.h", "#define M \\\n\tASM_ENDBR \\\n\tx\n", "#define M \\\n\tx\n", rules.AddEndbr, "#define M \\\n\tASM_ENDBR \\\n\tx\n"},
		{"a.S", "", "f:\n\teret\n\tsb\n\teret // out\n", rules.AddBarrier, "f:\n\teret\n\tsb\n\teret // out\n\tsb\n"},
		{"a.S", "", "1: eret; nop\n", rules.AddBarrier, "1: eret; sb; nop\n"},
		{"a.S", "", "SYM_CODE_START(f)\n\tret\n", rules.AddPadForCall, "SYM_CODE_START(f)\n\tbti\tc\n\tret\n"},
		{"a.c", "", "\"f:\\n\"\n", rules.AddPadForJump, "\"f: bti j;\\n\"\n"},
		{"a.S", ".macro m\n\tbti jc\n\tnop\n", ".macro m\n\tnop\n", rules.AddPadForCall, ".macro m\n\tbti jc\n\tnop\n"},
	} {
		all := Propose(rules.Finding{Symbol: "f", Target: "f"}, c.repair, []Source{{c.file, []byte(c.old), []byte(c.text)}})
		if len(all) == 0 {
			t.Errorf("no proposal for %q", c.text)
			continue
		}
		lab.Equal(t, c.text, apply(t, c.text, all[0].Edits), c.want)
		lab.Equal(t, c.text+" is a guess", strings.Contains(all[0].Note, "guess"), c.repair == rules.GuessEndbr)
	}
}

func TestALabelThatIsNotUTF8(t *testing.T) {
	const text = "caf\xe9:\n\tnop\n"
	all := Propose(rules.Finding{Target: "caf\xe9"}, rules.AddEndbr, []Source{{"a.S", nil, []byte(text)}})
	lab.Equal(t, "result", apply(t, text, all[0].Edits), "caf\xe9:\n\tENDBR\n\tnop\n")
}

func TestDiffOfSeveralHunks(t *testing.T) {
	var text, want string
	var edits []Edit
	for n := 1; n <= 30; n++ {
		line := fmt.Sprintln(n)
		text += line
		if n%13 == 1 {
			line = "changed\n"
			edits = append(edits, Edit{"f", n, false, "changed\n"})
		}
		if n%14 == 1 {
			line += "added\n"
			edits = append(edits, Edit{"f", n, true, "added\n"})
		}
		want += line
	}
	lab.Equal(t, "result", apply(t, text, edits), want)
}
