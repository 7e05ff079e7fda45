package objcheck

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"
	"strings"
)

// A lineRow says which source line the code from address on came from. Line 0 ends a run of code.
type lineRow struct {
	address uint64
	file    string
	line    int
}

// linear gives each section addresses of its own. In a relocatable object they all start at zero.
func (a Addr) linear() uint64 { return uint64(a.Section.base + a.Offset) }

// Line returns the source position of the instruction at a, as the compiler recorded it.
// It reports false where there is none, as in file-scope asm().
func (a Addr) Line() (file string, line int, ok bool) {
	if a.Offset >= len(a.Section.Data) {
		return "", 0, false
	}
	rows := a.Section.Object.lines()
	n := sort.Search(len(rows), func(n int) bool { return rows[n].address > a.linear() }) - 1
	_, offset := a.Place()
	// A row that starts before the symbol belongs to the code before it.
	if n < 0 || rows[n].line == 0 || rows[n].address < a.Add(-offset).linear() {
		return "", 0, false
	}
	return rows[n].file, rows[n].line, true
}

// HasLines reports whether the object was built with line information.
func (o *Object) HasLines() bool { return o.Section(".debug_line") != nil }

// readLines returns what it can read. Broken line information costs a finding only its position.
func (o *Object) readLines() []lineRow {
	data, err := dwarf.New(o.debug("abbrev"), nil, nil, o.debug("info"), o.debug("line"), nil, nil, o.debug("str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{"line_str", "str_offsets", "addr", "rnglists"} {
		contents := o.debug(name)
		// Until debug/dwarf knows where the offsets start, it takes the header for some. In big-endian
		// order those are out of range.
		if name == "str_offsets" {
			clear(contents[:min(len(contents), 8)])
		}
		if data.AddSection(".debug_"+name, contents) != nil {
			return nil
		}
	}
	var rows []lineRow
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if err != nil || unit == nil {
			break
		}
		table, err := data.LineReader(unit)
		if err != nil || table == nil {
			continue
		}
		rows = appendRows(rows, table)
	}
	slices.SortStableFunc(rows, func(a, b lineRow) int {
		return cmp.Or(cmp.Compare(a.address, b.address), min(a.line, 1)-min(b.line, 1))
	})
	return rows
}

func appendRows(rows []lineRow, table *dwarf.LineReader) []lineRow {
	var entry dwarf.LineEntry
	for table.Next(&entry) == nil {
		row := lineRow{address: entry.Address}
		if !entry.EndSequence && entry.File != nil {
			row.file, row.line = entry.File.Name, entry.Line
		}
		if n := len(rows) - 1; n >= 0 && rows[n].address == row.address {
			rows = rows[:n] // a row that covers no code
		}
		rows = append(rows, row)
	}
	return rows
}

// debug returns a DWARF section with its relocations applied.
func (o *Object) debug(name string) []byte {
	s := o.Section(".debug_" + name)
	if s == nil || o.file.Sections[s.index].Size > MaxSize {
		return nil
	}
	data, err := o.file.Sections[s.index].Data()
	if err != nil {
		return nil
	}
	relocs, err := s.parseRelocs(data)
	if err != nil {
		return nil
	}
	layout := layoutOf(o.file)
	for _, r := range relocs {
		w, known := o.arch.words[r.kind]
		if !known || r.Symbol.Section == nil || int(r.Offset)+w.size > len(data) {
			continue
		}
		field := data[r.Offset:][:w.size]
		value := r.addr().linear()
		if strings.HasPrefix(r.Symbol.Section.Name, ".debug") {
			value = uint64(r.addr().Offset)
		}
		if w.sign != 0 {
			value = layout.number(field) + uint64(w.sign)*value
		}
		layout.putNumber(field, value)
	}
	return data
}
