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

func TestImportProposals(t *testing.T) {
	const quoting, plain = "#define MODULE_IMPORT_NS(n) \\\n\tINFO(__stringify(n))\n", "#define MODULE_IMPORT_NS(n) INFO(n)\n#define X __stringify(y)\n"
	for _, c := range []struct{ header, text, want string }{
		{plain, "MODULE_LICENSE(\"GPL\");\nint x;\n", "MODULE_LICENSE(\"GPL\");\nMODULE_IMPORT_NS(\"NS\");\nint x;\n"},
		{quoting, "int x;\n", "int x;\n\nMODULE_IMPORT_NS(NS);\n"},
		{quoting, "int x;", "int x;\n\nMODULE_IMPORT_NS(NS);\n"},
	} {
		all := Import("NS", Source{Name: "a.c", New: []byte(c.text)}, []byte(c.header))
		lab.Equal(t, c.text, apply(t, c.text, all[0].Edits), c.want)
	}
	lab.Equal(t, "proposals for an odd name", len(Import(`a");b`, Source{Name: "a.c", New: []byte("\n")}, nil)), 0)
}
