//go:build measure

package measure

import (
	"os/exec"
	"slices"

	"kvet/bot/lab"
)

// A checkerRow has files that one tool reads, and a slip for each. The first only warms the base.
type checkerRow struct {
	work, rule, program string
	slips               []lab.Edit
	// peer are make's arguments for the second file.
	peer []string
	says string
}

func (b *bench) docs() {
	row := checkerRow{work: "A changed page", rule: "docs", program: "sphinx-build", says: "Inline emphasis"}
	for _, name := range []string{"kprobes", "fprobe", "events", "tracepoints"} {
		row.slips = append(row.slips, lab.Append("Documentation/trace/"+name+".rst", "\nWith *half of it.\n"))
	}
	row.peer = []string{"SPHINXDIRS=trace", "htmldocs"}
	b.checker(row)
}

func (b *bench) dtschema() {
	row := checkerRow{work: "A changed binding", rule: "dtschema", program: "dt-validate", says: "'lable'"}
	for _, name := range []string{"ti,tmp108", "ti,tmp102", "ti,ina2xx", "ti,tmp401"} {
		edit := lab.Replace("Documentation/devicetree/bindings/hwmon/"+name+".yaml", `^( +)reg = <0x.*\n`, "${0}${1}lable = \"x\";\n")
		row.slips = append(row.slips, edit)
	}
	row.peer = []string{"DT_SCHEMA_FILES=ti,tmp102.yaml", "dt_binding_check"}
	b.checker(row)
}

// checker goes by CPU time. kvet has seen neither side of each file, and must find its slip.
func (b *bench) checker(row checkerRow) {
	if _, err := exec.LookPath(row.program); err != nil {
		b.t.Skip(err)
	}
	var seconds []float64
	var commits []string
	for n, slip := range row.slips {
		commits = append(commits, b.r.Commit("master", signedOff, slip))
		u := measureCPU(b.t, lab.Command(b.r.Dir, b.now.kvet, "check", "--cache", b.now.cache, "master.."+commits[n]), noRival)
		lab.Contains(b.t, u.Stdout, "["+row.rule+"]", row.says, "1 warning in 1 patch")
		if n > 0 {
			seconds = append(seconds, u.cpu)
		}
	}
	if !withPeers() {
		return
	}
	tree := newWorkTree(b.t, b.r.Dir)
	tree.checkOut(commits[1])
	theirs := measureCPU(b.t, lab.Command(tree.dir, kernelBuild{out: b.t.TempDir()}.command(row.peer...)...), noRival)
	lab.Contains(b.t, theirs.Stderr, row.says)
	slices.Sort(seconds)
	b.row(row.work, "`make "+row.peer[0]+" "+row.peer[1]+"` from clean", theirs.cpu, seconds[len(seconds)/2], "s", 4)
}
