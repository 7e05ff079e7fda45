package evidence

import (
	"fmt"

	"kvet/bot/locate/rustsource"
)

// judgeRustLine returns the outcome for a line of a file that rustc has read for those objects.
func (f *fileCheck) judgeRustLine(v *version, at int, readers []string) *outcome {
	if v.rustOptions == nil {
		v.rustLines = rustsource.Lines(v.text())
		v.rustOptions = rustsource.ReadOptions(v.results.Kernel.Generated("include/generated/rustc_cfg"))
	}
	var line rustsource.Line
	if at >= 0 && at < len(v.rustLines) {
		line = v.rustLines[at]
	}
	if line.Example {
		return f.unchecked("an example in a doc comment, and doctests are not built")
	}
	for _, a := range line.Under {
		if !a.Holds(v.rustOptions) {
			return f.unchecked(fmt.Sprintf("code changed under %.60s at line %d, which is not known to hold", a.Text, a.Line))
		}
	}
	return f.compiled(readers, len(readers))
}
