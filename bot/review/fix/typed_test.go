package fix

import (
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

func TestTypedProposals(t *testing.T) {
	const header, other = "#include <linux/cfi_types.h>\n", "#include <linux/linkage.h>\n"
	for _, c := range []struct {
		old, text string
		repair    rules.Repair
		want      string
	}{
		{"", other + "SYM_FUNC_START(f)\n\tENDBR\n\tRET\n", rules.AddType, other + header + "SYM_TYPED_FUNC_START(f)\n\tRET\n"},
		{"", header + "SYM_FUNC_START(g)\nSYM_FUNC_START(f)\n", rules.AddType, header + "SYM_FUNC_START(g)\nSYM_TYPED_FUNC_START(f)\n"},
		{"SYM_TYPED_FUNC_START(\\name)\n", "SYM_FUNC_START(\\name)\n", rules.AddType, "SYM_TYPED_FUNC_START(\\name)\n"},
		{"SYM_TYPED_FUNC_START(f)\n", "SYM_FUNC_START(f)\n", rules.AddEndbr, "SYM_TYPED_FUNC_START(f)\n"},
		// With no pointer in C, nothing would define the type.
		{"", "SYM_FUNC_START(f)\n", rules.AddEndbr, "SYM_FUNC_START(f)\n\tENDBR\n"},
	} {
		all := Propose(rules.Finding{Target: "f"}, c.repair, []Source{{"a.S", []byte(c.old), []byte(c.text)}})
		lab.Equal(t, c.text, apply(t, c.text, all[0].Edits), c.want)
	}
}
