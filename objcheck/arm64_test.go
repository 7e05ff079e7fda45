package objcheck

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
)

func arm64Section(code []byte) *Section {
	s := &Section{Name: ".text", Code: true, Data: code, isa: arm64{}, Object: &Object{edges: &edges{}}}
	s.isa.sweep(s)
	return s
}

// randomARM64 has words of pure chance, and as many that start like the rarer kinds of instruction.
func randomARM64(count int) *Section {
	random := rand.New(rand.NewPCG(7, 8))
	shapes := [][2]uint32{
		{0xfe9f03ff, 0xd61f0000}, {0xff1ff000, 0xd61f0000}, {0xfffff3ff, 0xd69f03ff}, {0xfffff3ff, 0xd69f03e0}, {0xfffff3ff, 0xd65f03ff},
		{0xfe9ffc1f, 0xd61f0000}, {0xfffff01f, 0xd503201f}, {0xfffff01f, 0xd503301f}, {0xff00001c, 0xd4000000},
		{0x3f007c00, 0x08007c00}, {0x7f20fc00, 0x1e200000}, {0xbfe0e400, 0x0e002400}, {0x1c00001f, 0x1000001f}, {0x0e00001f, 0x0a00001f},
	}
	var code []byte
	for n := range count {
		word := random.Uint32()
		if shape := shapes[random.IntN(len(shapes))]; n%2 == 0 {
			word = word&^shape[0] | shape[1]
		}
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return arm64Section(code)
}

var a64Kinds = []struct {
	mnemonic *regexp.Regexp
	kind     Kind
}{
	{regexp.MustCompile(`^b$`), Jump}, {regexp.MustCompile(`^bl$`), Call}, {regexp.MustCompile(`^(bc?\.\w+|[ct]bn?z)$`), CondJump},
	{regexp.MustCompile(`^br(a[ab]z?)?$`), IndirectJump}, {regexp.MustCompile(`^blr(a[ab]z?)?$`), IndirectCall},
	{regexp.MustCompile(`^ret(a[ab])?$`), Return}, {regexp.MustCompile(`^eret(a[ab])?$`), ExceptionReturn},
	{regexp.MustCompile(`^(brk|hlt|udf|drps)$`), Stop}, {regexp.MustCompile(`^nop$`), Nop}, {regexp.MustCompile(``), Plain},
}

// eachValidARM64 calls check with the instructions that objdump knows, split into mnemonic and operands.
func eachValidARM64(t *testing.T, check func(i Insn, mnemonic string, operands []string)) {
	const count = 60000
	s, compared := randomARM64(count), 0
	lab.ObjdumpARM64(t, s.Data, func(offset int, text string) {
		text, _, _ = strings.Cut(text, "//")
		words := strings.Fields(strings.ReplaceAll(text, ",", " "))
		if i, _ := (Addr{s, offset}).Decode(); words[0] != ".inst" && !t.Failed() {
			compared++
			check(i, words[0], words[1:])
		}
	})
	if compared < count/4 && !t.Failed() {
		t.Errorf("only %d instructions were valid", compared)
	}
}

func TestARM64BranchesMatchObjdump(t *testing.T) {
	seen := map[Kind]bool{}
	eachValidARM64(t, func(i Insn, mnemonic string, operands []string) {
		name := fmt.Sprintf("%08x %s %s", a64At(i.Addr), mnemonic, operands)
		for _, k := range a64Kinds {
			if k.mnemonic.MatchString(mnemonic) {
				lab.Equal(t, name, i.Kind, k.kind)
				break
			}
		}
		seen[i.Kind] = true
		if _, relative := a64At(i.Addr).distance(); relative {
			lab.Equal(t, name, fmt.Sprintf("%#x", uint64(i.Destination().Local.Offset)), operands[len(operands)-1])
		} else if i.Kind == Jump || i.Kind == Call || i.Kind == CondJump || mnemonic == "adr" && operands[0][0] == 'x' {
			t.Errorf("%s has no destination", name)
		}
		spelled := strings.Join(append([]string{mnemonic}, operands...), " ")
		if _, own := a64Mnemonics[a64At(i.Addr)]; own {
			lab.Equal(t, name, i.Text(), spelled)
		}
		isPad := regexp.MustCompile(`^(bti [cj]+|paci[ab]sp)$`).MatchString(spelled)
		lab.Equal(t, name+" is a pad", i.Pad() != 0, isPad)
	})
	lab.Equal(t, "kinds seen", len(seen), len(a64Kinds))
}

var (
	writesNone   = regexp.MustCompile(`^(cm[pn]|ccm[pn]|tst|cmpp|prfu?m|rmif|setf\d+|msr|sys|st([^lx].*|l[^x].*)|wf[ei]t)$`)
	writesSecond = regexp.MustCompile(`^(swp|ld(add|clr|eor|set|[su]m(ax|in)))`)
	writesTwo    = regexp.MustCompile(`^(ld(n?p|psw|a?xp)|casp\w*)$`)
	// The kernel has these only where no address of code is about: SVE, tags, and copies of whole blocks.
	unfollowed = regexp.MustCompile(`^(cpy|set[gpme]|(ld|st)64b|ldg|stz?2?g|tstart|ttest)`)
)

func TestARM64WritesMatchObjdump(t *testing.T) {
	eachValidARM64(t, func(i Insn, mnemonic string, operands []string) {
		w := a64At(i.Addr)
		scalable := w.bits(25, 4) == 0b0010 || w.bits(25, 4) == 0
		fixedPoint := w.is(0x7f200000, 0x1e000000)
		if i.Kind != Plain || scalable || fixedPoint || unfollowed.MatchString(mnemonic) {
			return
		}
		var want a64Regs
		for n, operand := range operands {
			written := n == 0 && !writesNone.MatchString(mnemonic) && !writesSecond.MatchString(mnemonic) ||
				n == 1 && (writesSecond.MatchString(mnemonic) || writesTwo.MatchString(mnemonic))
			number, err := strconv.Atoi(operand[1:])
			if written && err == nil && (operand[0] == 'x' || operand[0] == 'w') {
				want |= 1 << number
			}
		}
		got := w.effect().written &^ (1 << 31)
		lab.Equal(t, fmt.Sprintf("%08x %s %s", w, mnemonic, operands), fmt.Sprintf("%#x", got), fmt.Sprintf("%#x", want))
	})
}

func FuzzARM64(f *testing.F) {
	f.Add(randomARM64(64).Data)
	f.Add([]byte("\x90\x00\x00\x10\x10\x0e\x00\xcb\x00\x02\x1f\xd6\x5f\x24\x03\xd5\xe0\x03\x9f\xd6\xff"))
	f.Fuzz(func(t *testing.T, code []byte) {
		s := arm64Section(code)
		count := 0
		for i := range s.Insns() {
			count++
			if i.Text() == "" {
				t.Errorf("%08x has no text", a64At(i.Addr))
			}
			i.StopsSpeculation()
		}
		lab.Equal(t, "instructions", count, len(code)/a64Len)
		for ref := range s.References() {
			if use := ref.Use(); use.Called != (len(ref.Branches()) > 0) || use.Called && use.NeverCalled() {
				t.Errorf("the address that %s takes has the use %+v", ref.From, use)
			}
		}
		whole := &Symbol{Addr: Addr{s, 0}, Size: len(code)}
		if whole.ReturnsToCaller() && whole.MakesReturnAddress() {
			t.Error("the code is both a function and a return trampoline")
		}
	})
}
