//go:build measure

package measure

import (
	"debug/elf"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

// vmlinux stands in the place of a module for what is built in.
const vmlinux = "vmlinux"

// A unit is an object of vmlinux or of a module, as Kbuild recorded it.
type unit struct {
	object, source string
	module         string // its path without a suffix
	compiler       string // the command up to its output
	headers        []string
	symbols        symbolTable
}

func (u unit) assembly() bool { return strings.HasSuffix(u.source, ".S") }

var (
	recordedCommand = regexp.MustCompile(`^\w*cmd_\S+ := (.*?) -c -o `)
	recordedSource  = regexp.MustCompile(`(?m)^source_\S+ := (\S+)`)
	dependencyFlag  = regexp.MustCompile(` -Wp,-MM?D,\S+`)
)

// readUnits notes the module and the references of every object. It makes no unit of one whose
// source is generated, as no patch can change that.
func (c *campaign) readUnits() {
	c.modules = map[string]string{}
	c.referrers = map[string][]string{}
	add := func(module, objects string) {
		for _, object := range strings.Fields(objects) {
			object = filepath.Clean(object)
			c.modules[object] = module
			u := &unit{object: object, module: module, symbols: readSymbols(c.t, filepath.Join(c.clean, object))}
			for name := range u.symbols.undefined {
				c.referrers[name] = append(c.referrers[name], object)
			}
			if c.readRecord(u) {
				c.units = append(c.units, *u)
			}
		}
	}
	add(vmlinux, lab.Run(c.t, c.clean, "ar", "t", "vmlinux.a"))
	for _, object := range strings.Fields(lab.Read(c.t, c.clean+"/modules.order")) {
		module := strings.TrimSuffix(object, filepath.Ext(object))
		add(module, lab.Read(c.t, filepath.Join(c.clean, module+".mod")))
		c.modules[module+".o"] = module
	}
}

// readRecord fills in what the unit's .cmd file says, and reports whether its source is in the tree.
func (c *campaign) readRecord(u *unit) bool {
	inTree := func(name string) (string, bool) { return strings.CutPrefix(filepath.Clean(name), c.source+"/") }
	record := lab.Read(c.t, filepath.Join(c.clean, filepath.Dir(u.object), "."+filepath.Base(u.object)+".cmd"))
	command := recordedCommand.FindStringSubmatch(record)
	source := recordedSource.FindStringSubmatch(record)
	if command == nil || source == nil {
		return false
	}
	name, ok := inTree(source[1])
	if !ok {
		return false
	}
	u.source = name
	u.compiler = dependencyFlag.ReplaceAllString(command[1], "")
	for line := range strings.Lines(record) {
		if !strings.HasSuffix(line, ".h \\\n") {
			continue
		}
		if name, ok := inTree(strings.Fields(line)[0]); ok {
			u.headers = append(u.headers, name)
		}
	}
	return true
}

// A symbolTable is read without kvet's code, so that the choice of sites owes nothing to it.
type symbolTable struct {
	defined   map[string]definedSymbol
	undefined map[string]bool // not the weak ones
}

// definesPartOf counts what the compiler has made of a function, such as f.cold or f.isra.0.
func (s symbolTable) definesPartOf(symbol string) bool {
	for name := range s.defined {
		if rules.BaseName(name) == symbol {
			return true
		}
	}
	return false
}

type definedSymbol struct {
	section          string
	global, function bool
}

func readSymbols(t *testing.T, name string) symbolTable {
	file, err := elf.Open(name)
	lab.Must(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	if !errors.Is(err, elf.ErrNoSymbols) {
		lab.Must(t, err)
	}
	table := symbolTable{map[string]definedSymbol{}, map[string]bool{}}
	for _, s := range symbols {
		binding := elf.ST_BIND(s.Info)
		switch {
		case s.Section == elf.SHN_UNDEF && binding == elf.STB_GLOBAL:
			table.undefined[s.Name] = true
		case s.Section != elf.SHN_UNDEF && int(s.Section) < len(file.Sections):
			table.defined[s.Name] = definedSymbol{
				section:  file.Sections[s.Section].Name,
				global:   binding != elf.STB_LOCAL,
				function: elf.ST_TYPE(s.Info) == elf.STT_FUNC,
			}
		}
	}
	return table
}
