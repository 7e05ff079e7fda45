package check

import (
	"testing"

	"kvet/bot/lab"
)

// mockDTC knows one error, and words it as dtc does.
const mockDTC = `#!/bin/sh
while [ $# -gt 1 ]; do
	case $1 in -o | -d) : >"$2" ;; esac
	shift
done
awk '$1 == "#" { line = $2; file = substr($3, 2, length($3) - 2); next }
/oops/ { printf "Error: %s:%d.1-5 syntax error\n", file, line >"/dev/stderr"; exit 1 }
{ line++ }' "$1"
`

func TestDeviceTrees(t *testing.T) {
	t.Parallel()
	const (
		dir   = "arch/arm64/boot/dts/acme/"
		board = dir + "board.dts"
		chip  = dir + "chip.dtsi"
		other = "arch/arm/boot/dts/shared.dtsi"
	)
	base := patch{
		lab.Create("scripts/dtc/dtc.sh", mockDTC),
		lab.Append("Makefile", "\tinstall -D $(srctree)/scripts/dtc/dtc.sh scripts/dtc/dtc\n"),
		lab.Create(dir+"Makefile", "dtb-y += board.dtb\n"),
		lab.Create(board, "/dts-v1/;\n#include \"chip.dtsi\"\n"),
		lab.Create(chip, "#include <arm/shared.dtsi>\n"),
		lab.Create(other, "/ { };\n"),
	}
	b := newBenchFor(t)
	one := func(e lab.Edit) []patch { return []patch{{e}} }
	for _, c := range []verdictCase{
		{"a board", base, one(lab.Append(board, "/ { };\n")), "[arm64]"},
		{"an error", base, one(lab.Append(board, "oops\n")), "1 error build board.dts:3 for arm64 [arm64]"},
		{"what it includes", base, one(lab.Append(chip, "/ { };\n")), "[arm64]"},
		{"an error there", base, one(lab.Append(chip, "oops\n")), "1 error build chip.dtsi:2 for arm64 [arm64]"},
		{"a repair", base, []patch{{lab.Append(chip, "oops\n")}, {lab.Replace(chip, "oops", "/ { };")}}, "1 warning build chip.dtsi:2 fixed by 2 for arm64 [arm64]"},
		{"an inactive line", base, one(lab.Append(chip, "#ifdef NEVER\noops\n#endif\n")), "unchecked chip.dtsi [arm64]"},
		{"a board that no Makefile lists", base, one(lab.Create(dir+"spare.dts", "oops\n")), "unchecked spare.dts []"},
		{"a file that nothing includes", base, one(lab.Create(dir+"spare.dtsi", "oops\n")), "unchecked spare.dtsi []"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := b.review(t, c.base, c.patches...)
			lab.Equal(t, "verdict", withTargets(r), c.want)
			if t.Failed() {
				t.Log(r.Unchecked)
			}
		})
	}
}
