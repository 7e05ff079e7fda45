package lab

import (
	"bufio"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Objdump calls use with the offset and text of each instruction that objdump finds in raw x86-64 code.
func Objdump(t testing.TB, code []byte, use func(offset int, text string)) {
	disassemble(t, code, use, "objdump", "-m", "i386:x86-64", "-M", "intel64")
}

// ObjdumpARM64 does the same for arm64.
func ObjdumpARM64(t testing.TB, code []byte, use func(offset int, text string)) {
	disassemble(t, code, use, "aarch64-linux-gnu-objdump", "-m", "aarch64")
}

func disassemble(t testing.TB, code []byte, use func(offset int, text string), objdump ...string) {
	file := Write(t, filepath.Join(t.TempDir(), "code"), string(code))
	cmd := Command("", append(objdump, "-D", "-z", "-b", "binary", "--no-show-raw-insn", file)...)
	out, err := cmd.StdoutPipe()
	Must(t, err)
	Must(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if head, text, ok := strings.Cut(lines.Text(), ":\t"); ok {
			if offset, err := strconv.ParseInt(strings.TrimSpace(head), 16, 64); err == nil {
				use(int(offset), text)
			}
		}
	}
	Must(t, cmd.Wait())
}
