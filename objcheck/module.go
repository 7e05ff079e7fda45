package objcheck

import (
	"bytes"
	"strings"
)

// An Export offers a symbol to modules.
type Export struct {
	// At is its entry in the object.
	At   Addr
	Name string
	// Symbol is what the entry points at. For a static function or variable that may be its section.
	Symbol    *Symbol
	GPLOnly   bool
	Namespace string
}

// Exports returns those of an object that modpost has not yet seen. A finished module has none.
func (o *Object) Exports() []Export { return o.exports() }

func (o *Object) readExports() []Export {
	var all []Export
	for _, s := range o.Sections {
		switch {
		case s.Name == ".export_symbol":
			all = append(all, s.labelledExports()...)
		case s.Exports() && strings.Contains(s.Name, "+") && len(s.relocs) > 0:
			all = append(all, s.kernelSymbol())
		}
	}
	return all
}

// labelledExports reads the current encoding. Each entry has a label, a licence, a namespace and a pointer.
func (s *Section) labelledExports() []Export {
	var all []Export
	for _, r := range s.relocs {
		labels := upTo(s.symbols, int(r.Offset))
		if len(labels) == 0 {
			continue
		}
		label := labels[len(labels)-1]
		name, labelled := strings.CutPrefix(label.Name, "__export_symbol_")
		if !labelled {
			continue
		}
		licence := stringAt(label.Addr)
		namespace := stringAt(label.Add(len(licence) + 1))
		all = append(all, Export{At: label.Addr, Name: name, Symbol: r.Symbol, GPLOnly: licence == "GPL", Namespace: namespace})
	}
	return all
}

// kernelSymbol reads the encoding of Linux 6.1. A section named like ___ksymtab_gpl+NAME points at the
// symbol, its name and its namespace.
func (s *Section) kernelSymbol() Export {
	table, name, _ := strings.Cut(s.Name, "+")
	e := Export{At: Addr{s, 0}, Name: name, Symbol: s.relocs[0].Symbol, GPLOnly: strings.HasSuffix(table, "_gpl")}
	if len(s.relocs) > 2 {
		e.Namespace = stringAt(s.relocs[2].addr())
	}
	return e
}

// stringAt returns the C string at a, or "" if there is none.
func stringAt(a Addr) string {
	const longest = 4096
	if a.Section == nil || a.Offset < 0 || a.Offset >= len(a.Section.Data) {
		return ""
	}
	data := a.Section.Data[a.Offset:]
	data, _, _ = bytes.Cut(data[:min(len(data), longest)], []byte{0})
	return string(data)
}

// Modinfo returns the values that the object gives to a tag, such as "license" or "import_ns".
func (o *Object) Modinfo(tag string) []string {
	s := o.Section(".modinfo")
	if s == nil {
		return nil
	}
	var values []string
	for entry := range bytes.SplitSeq(s.Data, []byte{0}) {
		if value, ok := bytes.CutPrefix(entry, []byte(tag+"=")); ok {
			values = append(values, string(value))
		}
	}
	return values
}
