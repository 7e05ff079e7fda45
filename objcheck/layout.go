package objcheck

import (
	"debug/elf"
	"encoding/binary"
	"math/bits"
)

// A layout reads the entries of an object's tables. debug/elf would allocate each of them, and a
// binary.ByteOrder would cost a call for each field.
type layout struct{ elf32, bigEndian, mips bool }

func layoutOf(f *elf.File) layout {
	return layout{elf32: f.Class == elf.ELFCLASS32, bigEndian: f.Data == elf.ELFDATA2MSB, mips: f.Machine == elf.EM_MIPS}
}

func (l layout) uint16(b []byte) uint16 {
	if l.bigEndian {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

func (l layout) uint32(b []byte) uint32 {
	n := binary.LittleEndian.Uint32(b)
	if l.bigEndian {
		return bits.ReverseBytes32(n)
	}
	return n
}

func (l layout) uint64(b []byte) uint64 {
	n := binary.LittleEndian.Uint64(b)
	if l.bigEndian {
		return bits.ReverseBytes64(n)
	}
	return n
}

// A relocEntry is a relocation as the file has it.
type relocEntry struct {
	offset       uint64
	addend       int64
	symbol, kind uint32
}

func (l layout) relocSize(withoutAddend bool) int {
	fields := 3
	if withoutAddend {
		fields = 2
	}
	if l.elf32 {
		return 4 * fields
	}
	return 8 * fields
}

// reloc takes exactly one entry.
func (l layout) reloc(b []byte) relocEntry {
	if l.elf32 {
		info := l.uint32(b[4:])
		e := relocEntry{offset: uint64(l.uint32(b)), symbol: elf.R_SYM32(info), kind: elf.R_TYPE32(info)}
		if len(b) > 8 {
			e.addend = int64(int32(l.uint32(b[8:])))
		}
		return e
	}
	info := l.uint64(b[8:])
	e := relocEntry{offset: l.uint64(b), symbol: elf.R_SYM64(info), kind: elf.R_TYPE64(info)}
	if l.mips { // which has the symbol first in either byte order, and then three types
		e.symbol, e.kind = l.uint32(b[8:]), uint32(b[15])
	}
	if len(b) > 16 {
		e.addend = int64(l.uint64(b[16:]))
	}
	return e
}

func (l layout) symbolSize() int {
	if l.elf32 {
		return elf.Sym32Size
	}
	return elf.Sym64Size
}

func (l layout) symbol(b []byte) elf.Sym64 {
	if l.elf32 {
		return elf.Sym64{Name: l.uint32(b), Value: uint64(l.uint32(b[4:])), Size: uint64(l.uint32(b[8:])), Info: b[12], Shndx: l.uint16(b[14:])}
	}
	return elf.Sym64{Name: l.uint32(b), Info: b[4], Shndx: l.uint16(b[6:]), Value: l.uint64(b[8:]), Size: l.uint64(b[16:])}
}

// number reads an unsigned one of any size, and putNumber writes it.
func (l layout) number(field []byte) uint64 {
	var n uint64
	for at, b := range field {
		n |= uint64(b) << l.shift(at, len(field))
	}
	return n
}

func (l layout) putNumber(field []byte, n uint64) {
	for at := range field {
		field[at] = byte(n >> l.shift(at, len(field)))
	}
}

func (l layout) shift(at, size int) int {
	if l.bigEndian {
		return 8 * (size - 1 - at)
	}
	return 8 * at
}
