package csource

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

var scripts = map[string]string{
	"":                              "",
	"jiffies = jiffies_64;":         "jiffies",
	"b=.;a\n=\n.; b = ALIGN(8);":    "a b",
	"PROVIDE(end = .);":             "end",
	"PROVIDE_HIDDEN(__start = .);":  "__start",
	". = ALIGN(4096); . += 8;":      "",
	"ENTRY(start) EXTERN(needed)":   "",
	"/* gone = .; */":               "",
	`ASSERT(a == b, "c = d");`:      "",
	"ASSERT(a <= b && c != d, x);":  "",
	"size += 8;":                    "",
	".text : { _s = .; } :text = 0": "_s",
	".text : AT(ADDR(.text) - 8) { _stext = .; *(.text) _etext = .; } :text =0xcccc": "_etext _stext",
	".fill : { *(.fill) } :text :note = 0x90":                                        "",
}

func TestAssigned(t *testing.T) {
	for script, want := range scripts {
		lab.Equal(t, script, strings.Join(Assigned([]byte(script)), " "), want)
	}
}

func FuzzAssigned(f *testing.F) {
	for script := range scripts {
		f.Add([]byte(script))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		names := Assigned(script)
		if !slices.IsSorted(names) || len(names) > bytes.Count(script, []byte("=")) {
			t.Errorf("the names are %q", names)
		}
		for _, name := range names {
			if !isName(name) || !bytes.Contains(script, []byte(name)) {
				t.Errorf("%q is no name in the script", name)
			}
		}
	})
}
