package kconfig

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"kvet/bot/git"
)

// modules is the symbol without which nothing can be m.
const modules = "MODULES"

// A Model is all symbols of one tree, for one architecture.
type Model struct {
	symbols map[string]*symbol
	inOrder []*symbol
	macros  *strings.Replacer
}

type kind uint8

const (
	untyped kind = iota
	boolean
	tristate
	textual // int, hex or string
)

// A symbol has the properties of all its entries. Each condition includes the dependencies of its entry.
type symbol struct {
	name  string
	index int
	kind  kind
	// file has its first entry.
	file string
	// depends and visible are the conditions of any entry, and of any prompt.
	depends, visible *Expr
	defaults         []property
	ranges           []property
	// selected and implied have one condition for each "select" or "imply", which includes its own symbol.
	selected, implied []*Expr
	// selects are its own.
	selects []Select
	choice  *choice
	// probes means that an entry asks the toolchain.
	probes bool
}

type property struct{ value, upTo, when *Expr }

type choice struct {
	members  []*symbol
	defaults []property
}

// A Reader reads Kconfig files, each once.
type Reader struct{ parsed map[git.Content][]statement }

// NewReader returns one that has read nothing.
func NewReader() *Reader { return &Reader{parsed: map[git.Content][]statement{}} }

// Read returns the tree's model for those values of ARCH and SRCARCH.
func (r *Reader) Read(t git.Tree, arch, srcarch string) *Model {
	return newModel(arch, srcarch, func(name string) []statement { return r.statements(t, name) })
}

func (r *Reader) statements(t git.Tree, name string) []statement {
	file := t.Lookup(name)
	statements, known := r.parsed[file]
	if !known && file.IsFile() {
		statements = parse(string(t.Repo.Blob(file)))
		r.parsed[file] = statements
	}
	return statements
}

func newModel(arch, srcarch string, read func(file string) []statement) *Model {
	m := &Model{symbols: map[string]*symbol{}}
	// User mode Linux runs on x86 alone.
	m.macros = strings.NewReplacer("$(ARCH)", arch, "$(SRCARCH)", srcarch, "$(SUBARCH)", "x86", "$(HEADER_ARCH)", "x86")
	l := linker{Model: m, read: read, sourced: map[string]bool{}}
	l.source("Kconfig", block{depends: Yes, visible: Yes})
	return m
}

// A block is what the enclosing menus, choices and "if"s hand down to an entry.
type block struct {
	depends, visible *Expr
	choice           *choice
}

// A linker puts the statements of all files together.
type linker struct {
	*Model
	read    func(file string) []statement
	sourced map[string]bool
}

func endsEntry(keyword string) bool {
	switch keyword {
	case "config", "menuconfig", "choice", "endchoice", "menu", "endmenu", "if", "endif", "comment", "source":
		return true
	}
	return false
}

func (l *linker) source(file string, outer block) {
	if l.sourced[file] {
		return
	}
	l.sourced[file] = true
	blocks := []block{outer}
	for rest := l.read(file); len(rest) > 0; {
		length := 1
		for length < len(rest) && !endsEntry(rest[length].keyword) {
			length++
		}
		head, options := rest[0], rest[1:length]
		rest = rest[length:]
		inner := blocks[len(blocks)-1].with(options)
		switch head.keyword {
		case "source":
			l.source(l.macros.Replace(head.name), inner)
		case "config", "menuconfig":
			s := l.symbol(head.name)
			s.file = cmp.Or(s.file, file)
			l.define(s, inner, options)
		case "if":
			inner.depends = And(inner.depends, head.value)
			blocks = append(blocks, inner)
		case "menu":
			blocks = append(blocks, inner)
		case "choice":
			blocks = append(blocks, inner.asChoice(options))
		case "endif", "endmenu", "endchoice":
			blocks = blocks[:max(1, len(blocks)-1)]
		}
	}
}

func (b block) with(options []statement) block {
	for _, o := range options {
		switch o.keyword {
		case "depends":
			b.depends = And(b.depends, Or(Not(o.when), o.value))
		case "visible":
			b.visible = And(b.visible, o.when)
		}
	}
	return b
}

func (b block) asChoice(options []statement) block {
	b.choice = &choice{}
	for _, o := range options {
		switch {
		case o.keyword == "tristate": // in older kernels, any number of its members can be modules
			b.choice = nil
			return b
		case o.keyword == "default":
			b.choice.defaults = append(b.choice.defaults, property{value: o.value, when: o.when})
		case o.prompts:
			b.depends = And(b.depends, o.when)
		}
	}
	return b
}

func (m *Model) symbol(name string) *symbol {
	s := m.symbols[name]
	if s == nil {
		s = &symbol{name: name, index: len(m.inOrder), depends: No, visible: No}
		m.symbols[name] = s
		m.inOrder = append(m.inOrder, s)
	}
	return s
}

func (l *linker) define(s *symbol, in block, options []statement) {
	s.depends = Or(s.depends, in.depends)
	self := Symbol(s.name)
	for _, o := range options {
		s.probes = s.probes || o.value.has(probe) || o.when.has(probe)
		if s.kind == untyped {
			s.kind = kindOf(o.keyword)
		}
		switch o.keyword {
		case "default", "def_bool", "def_tristate":
			s.defaults = append(s.defaults, property{value: o.value, when: And(in.depends, o.when)})
		case "range":
			s.ranges = append(s.ranges, property{o.value, o.upTo, And(in.depends, o.when)})
		case "select":
			other := l.symbol(o.name)
			other.selected = append(other.selected, And(self, in.depends, o.when))
			s.selects = append(s.selects, Select{o.name, o.when})
		case "imply":
			other := l.symbol(o.name)
			other.implied = append(other.implied, And(self, in.depends, o.when))
		}
		if o.prompts {
			s.visible = Or(s.visible, And(in.depends, in.visible, o.when))
		}
	}
	hasPrompt := slices.ContainsFunc(options, func(o statement) bool { return o.prompts })
	if in.choice != nil && s.choice == nil && s.kind == boolean && hasPrompt {
		s.choice = in.choice
		s.choice.members = append(s.choice.members, s)
	}
}

func kindOf(keyword string) kind {
	switch keyword {
	case "bool", "def_bool":
		return boolean
	case "tristate", "def_tristate":
		return tristate
	case "int", "hex", "string":
		return textual
	}
	return untyped
}

// typed returns nil for a symbol that no entry defines.
func (m *Model) typed(name string) *symbol {
	if s := m.symbols[name]; s != nil && s.kind != untyped {
		return s
	}
	return nil
}

func isNumber(text string) bool {
	_, ok := number(text)
	return ok
}

func number(text string) (int64, bool) {
	if text == "" || text[0] > '9' { // which spares most words the making of an error
		return 0, false
	}
	n, err := strconv.ParseInt(text, 0, 64)
	return n, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(text, "_")
}
