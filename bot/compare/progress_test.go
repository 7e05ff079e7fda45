package compare

import (
	"testing"
	"time"

	"kvet/bot/lab"
)

func TestProgressTellsTheTimeLeft(t *testing.T) {
	var shown Progress
	m := &Meter{show: func(p Progress) { shown = p }}
	m.Within("compiling", 100)
	m.begun = m.begun.Add(-10 * time.Minute)
	m.Count(1)
	lab.Equal(t, "too early to tell", shown.String(), "compiling, 1 of 100")
	m.Count(9)
	lab.Equal(t, "after a tenth", shown.String(), "compiling, 10 of 100, about 1 h 30 min left")
	shown = Progress{}
	m.aside("compiling a.o", 1, 2)
	lab.Equal(t, "within a long step", shown.String(), "compiling, 10 of 100, about 1 h 30 min left")
	m.Count(89)
	lab.Equal(t, "near the end", shown.String(), "compiling, 99 of 100, under a minute left")
}
