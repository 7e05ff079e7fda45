//go:build measure

package measure

import (
	"regexp"
	"strconv"
	"testing"

	"kvet/bot/lab"
	"kvet/objcheck"
	"kvet/rules"
)

// A linkedKernel turns the places that both tools name into the symbols that hold them, so that
// aliases and section offsets compare equal.
type linkedKernel map[string][]objcheck.Addr

func readLinked(t *testing.T, name string) linkedKernel {
	o, err := objcheck.Parse(name, []byte(lab.Read(t, name)))
	lab.Must(t, err)
	l := linkedKernel{}
	for _, s := range o.Symbols {
		if s.Section != nil {
			l[s.Name] = append(l[s.Name], s.Addr)
		}
	}
	for _, s := range o.Sections {
		l[s.Name] = []objcheck.Addr{{Section: s}}
	}
	return l
}

func (l linkedKernel) symbol(name string, offset int) string {
	if places := l[name]; len(places) == 1 {
		name, _ = places[0].Add(offset).Origin().Place()
	}
	return rules.BaseName(name)
}

func (l linkedKernel) lacksEndbr(name string) bool {
	return len(l[name]) > 0 && !l[name][0].Landing()
}

// endsAnother reports whether the symbol really lacks ENDBR, and the link has put it right after one
// that does not. objtool then takes its address for the end of that other symbol, and says nothing.
func (l linkedKernel) endsAnother(name string) bool {
	if !l.lacksEndbr(name) {
		return false
	}
	at := l[name][0]
	before := at.Add(-1).Enclosing()
	return before != nil && before.Add(before.Size) == at && before.Landing()
}

var (
	entryPoint    = regexp.MustCompile(`(?m)^(\S+)\.o: \w+: objtool: (.*IRET_REGS.*)`)
	dataToNoEndbr = regexp.MustCompile(`data relocation to !ENDBR: ([\w.]+)\+0x([0-9a-f]+)`)
)

func hex(digits string) int {
	n, _ := strconv.ParseInt(digits, 16, 64)
	return int(n)
}

const dataPointsTo = "data -> "

// fault names a warning by the function that it is in. One in data is named by what it points to.
func (l linkedKernel) fault(symbol string, offset int, message string) string {
	if match := dataToNoEndbr.FindStringSubmatch(message); match != nil {
		return dataPointsTo + l.symbol(match[1], hex(match[2]))
	}
	return l.symbol(symbol, offset)
}
