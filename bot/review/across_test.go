package review

import (
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/bot/lab/stub"
)

func TestAMendedObjectFixesOnlyItsBuild(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	broken := stub.Commit(t, b.base, "broken", with(linked, breaks(offerC))...)
	r := b.scan(t, broken, stub.Commit(t, broken, "mended", mends(offerC), calls(offerC, "missing"), addsCode(userC, 1)))
	lab.Equal(t, "fixed", ofCode(&Report{Findings: r.Fixed}), "error build kernel/offer.c:7")
	lab.Equal(t, "new", ofCode(r), "warning link kernel/offer.c:8")
	lab.Contains(t, fmt.Sprint(r.Unchecked), "kernel/offer.c", "did not compile in the old state")
	lab.Equal(t, "its users are compiled", strings.Contains(r.Log, "# drivers/part.o"), false)
}

func TestAGroupThatBringsInTooMuchIsHalved(t *testing.T) {
	defer func(most int) { mostBroughtIn = most }(mostBroughtIn)
	mostBroughtIn = 3
	b := newBench(t)
	var base, day patch
	for _, name := range []string{"a", "b", "c"} {
		definer := "kernel/" + name + ".c"
		base = append(base, source(definer, ""), defines(definer, name+"_call"), lab.Append(makefile, fmt.Sprintf("obj-y += %s.o %[1]s1.o %[1]s2.o\n", name)))
		base = append(base, calls("kernel/"+name+"1.c", name+"_call"), calls("kernel/"+name+"2.c", name+"_call"))
		day = append(day, lab.Replace(definer, `^int `, "int __init "))
	}
	old := stub.Commit(t, b.base, "base", base...)
	r := b.scan(t, old, stub.Commit(t, old, "day", day...))
	lab.Equal(t, "section mismatches", strings.Count(ofCode(r), "warning section"), 6)
	lab.Equal(t, "unchecked", len(r.Unchecked), 0)
}
