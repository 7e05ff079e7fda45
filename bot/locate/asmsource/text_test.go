package asmsource

import (
	"strings"
	"testing"

	"kvet/bot/lab"
)

const branches = `asm(
#ifdef CONFIG_ON /* comment */
	"on\n"
# if !defined(CONFIG_ON)
	"never\n"
# endif
#elif defined(OTHER)
	"after_on\n"
#endif
#if defined CONFIG_OFF
# ifdef CONFIG_ON
	"in_off\n"
# endif
#else
	"not_off\n"
#endif
#if defined(CONFIG_OFF) || OTHER
	"unknown\n"
#else
	"not_unknown\n"
#endif
);`

func TestStatementsLeaveOutWhatIsSwitchedOff(t *testing.T) {
	var words []string
	for _, s := range statements(branches, func(symbol string) bool { return symbol == "ON" }) {
		words = append(words, s.word)
	}
	lab.Equal(t, "words", strings.Join(words, " "), "asm( on not_off unknown not_unknown );")
}
