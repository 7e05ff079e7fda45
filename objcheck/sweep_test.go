package objcheck

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// largeSection has three pieces. Each is a function of nops.
func largeSection() *Section {
	const size = 1 << 20
	s := &Section{Code: true, Data: bytes.Repeat([]byte{0x90}, 3*size)}
	for n := range 3 {
		s.funcs = append(s.funcs, &Symbol{Addr: Addr{s, n * size}, Size: size})
	}
	s.symbols = append(s.symbols, s.funcs...)
	return s
}

func TestSweepInPieces(t *testing.T) {
	s := largeSection()
	const invalid = 0x06
	broken := s.funcs[2].Add(-10)
	s.Data[broken.Offset] = invalid
	gaps := x86{}.sweep(s)
	if len(gaps) != 1 || gaps[0] != (Gap{broken, 10}) {
		t.Errorf("gaps: %v", gaps)
	}
	if nops := bytes.Count(s.kinds, []byte{byte(Nop)}); nops != len(s.Data)-10 {
		t.Errorf("%d of %d bytes were read as nops", nops, len(s.Data))
	}
}

func TestPanicInAPieceReachesTheCaller(t *testing.T) {
	s := largeSection()
	s.symbols = append(s.symbols, nil)
	defer func() {
		if text := fmt.Sprint(recover()); !strings.Contains(text, "nil pointer") {
			t.Errorf("recovered %s", text)
		}
	}()
	x86{}.sweep(s)
}
