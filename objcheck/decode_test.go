package objcheck

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"regexp"
	"testing"

	"kvet/bot/lab"
)

func TestLengthsThatX86asmGetsWrong(t *testing.T) {
	for name, text := range map[string]string{
		"vzeroupper": "c5f877", "vzeroall": "c5fc77", "endbr64": "f30f1efa", "adcx": "660f38f6c1", "vmxon": "f30fc730",
		"invept": "660f388002", "lkgs": "f20f00f7", "eretu": "f30f01ca", "tdcall": "660f01cc", "rdpid": "f30fc7f8",
		"clac": "0f01ca", "rdpkru": "0f01ee", "serialize": "0f01e8", "wrmsrns": "0f01c6", "rdseed": "480fc7f8",
		"vmrun": "0f01d8", "vprotd": "8fe878c2c107", "tilerelease": "c4e27849c0", "ud1": "0fb9cc", "udb": "d6",
		"vpternlogd with a RIP-relative operand": "62f37548250500000000ff", "mov to %cr3": "0f22d8",
	} {
		code, err := hex.DecodeString(text)
		lab.Must(t, err)
		var e encoding
		if !e.decode(append(code, 0xc3, 0xcc)) || int(e.length) != len(code) {
			t.Errorf("%s: length %d, want %d", name, e.length, len(code))
		}
		if e.decode(code[:len(code)-1]) {
			t.Errorf("%s: decoded although cut short", name)
		}
	}
}

// Random instructions, each followed by enough nops for objdump to find its feet again.
func TestLengthsMatchObjdump(t *testing.T) {
	const count, stride = 20000, 32
	random := rand.New(rand.NewPCG(1, 2))
	starts := []string{"", "", "\x48", "\x66", "\x67", "\xf3\x41", "\x0f", "\x66\x0f", "\xf2\x48\x0f", "\x66\x0f\x38", "\x66\x0f\x3a", "\xc5", "\xc4\xe2", "\xc4\xe3", "\x62\xf1\x7d", "\x62\xf3\xfd", "\x8f\xe8"}
	code := bytes.Repeat([]byte{0x90}, count*stride)
	for at := 0; at < len(code); at += stride {
		for n := copy(code[at:], starts[random.IntN(len(starts))]); n < maxInsnLen; n++ {
			code[at+n] = byte(random.Uint32())
		}
	}
	// objdump lists a misplaced prefix as an instruction, and joins fwait to the next one.
	odd := regexp.MustCompile(`bad|\?|\.byte|rex|data16|addr32|^(repn?z|lock|[c-gs]s| )*$`)
	compared, last, lastText := 0, -1, ""
	lab.Objdump(t, code, func(offset int, text string) {
		if last%stride == 0 && !odd.MatchString(lastText) && !bytes.Contains(code[last:offset], []byte{0x9b}) {
			var e encoding
			compared++
			if !e.decode(code[last:]) || int(e.length) != offset-last {
				t.Errorf("%x (%s): length %d", code[last:offset], lastText, e.length)
			}
		}
		last, lastText = offset, text
	})
	if compared < count/4 {
		t.Errorf("only %d instructions were valid", compared)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xc5\xf8\x77\xc3"))
	f.Add(bytes.Repeat([]byte{0x66}, 40))
	f.Fuzz(func(t *testing.T, code []byte) {
		i, ok := Addr{Section: &Section{Data: code, isa: x86{}}}.Decode()
		if !ok {
			return
		}
		var exact encoding
		if !exact.decode(code[:i.Len()]) || exact != i.encoding {
			t.Errorf("%x depends on the bytes after it", code[:i.Len()])
		}
		state, m := entryStack, newMachine()
		state.step(&i)
		m.step(&i)
		if i.Text() == "" {
			t.Errorf("%x has no text", code[:i.Len()])
		}
	})
}
