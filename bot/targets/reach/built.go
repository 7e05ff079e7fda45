package reach

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/targets/kconfig"
)

// A presence says when Kbuild builds an object or enters a directory.
type presence struct {
	// A directory that is entered only for its modules counts as a module.
	builtIn, module *kconfig.Expr
	// vague means that something was not understood, and is taken to hold.
	vague bool
	// unnamed means that no Makefile names it, so the conditions are those of its directory.
	unnamed bool
}

var absent = presence{builtIn: kconfig.No, module: kconfig.No, unnamed: true}

func (p presence) any() *kconfig.Expr { return kconfig.Or(p.module, p.builtIn) }

func (p presence) or(other presence) presence {
	return presence{kconfig.Or(p.builtIn, other.builtIn), kconfig.Or(p.module, other.module), p.vague || other.vague, p.unnamed && other.unnamed}
}

// provided returns the presence of a part that has a condition of its own.
func (p presence) provided(condition *kconfig.Expr) presence {
	p.builtIn = kconfig.And(p.builtIn, condition)
	p.module = kconfig.And(p.module, condition)
	return p
}

func (p presence) equal(other presence) bool {
	return p.builtIn.Equal(other.builtIn) && p.module.Equal(other.module)
}

// guessed returns the presence of something in the directory, of which nothing more is known.
func (p presence) guessed() presence { return presence{p.any(), p.any(), true, true} }

// Kbuild's own lists, whose members are built.
var (
	linkedLists = []string{"obj", "core", "drivers", "net", "libs", "machine", "plat"}
	// These name an object without having it built.
	idleLists = []string{"targets", "clean-files", "no-clean-files", "hostprogs", "userprogs"}
)

// above returns the directories on the way to a file, from its own up to the top.
func above(file string) []string {
	var dirs []string
	for dir := file; dir != "." && dir != "/"; {
		dir = path.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// presence returns that of the object which is compiled from a source.
func (s *source) presence(file string) presence {
	if p, known := s.presences[file]; known {
		return p
	}
	object := strings.TrimSuffix(file, path.Ext(file)) + ".o"
	p := s.named(object, above(file), spells)
	if p.unnamed {
		p = s.named(object, above(file), maySpell)
	}
	if p.unnamed {
		p = s.named(object, s.dirsNaming(object), spells)
	}
	if p.unnamed {
		p = s.directory(path.Dir(file)).guessed()
	}
	s.presences[file] = p
	return p
}

// dirsNaming returns the few directories elsewhere whose Makefiles may build an object.
func (s *source) dirsNaming(object string) []string {
	const most = 16
	var dirs []string
	for _, makefile := range s.search.MakefilesNaming(path.Base(object)) {
		dirs = append(dirs, path.Dir(makefile))
	}
	return slices.Compact(dirs[:min(len(dirs), most)])
}

// A matcher reports whether a word in a directory's Makefile means the object.
type matcher func(dir, word, object string) bool

func spells(dir, word, object string) bool {
	return path.Join(dir, strings.TrimPrefix(word, "$(obj)/")) == object
}

var variable = regexp.MustCompile(`\$[({][\w-]+[)}]`)

// maySpell allows for a prefix that a function adds, for a variable within the name, and for names such as foo.pi.o.
func maySpell(_, word, object string) bool {
	stem, _, _ := strings.Cut(path.Base(variable.ReplaceAllString(word, "*")), ".")
	matches, _ := path.Match(stem+".o", path.Base(object))
	return matches && strings.HasSuffix(word, ".o") && strings.Trim(stem, "*%_-") != ""
}

var word = regexp.MustCompile(`(?:\$[({][\w-]+[)}]|[\w./+%-])+`)

func (s *source) named(object string, dirs []string, matches matcher) presence {
	all := absent
	stem := strings.TrimSuffix(path.Base(object), ".o")
	for _, dir := range dirs {
		for _, a := range s.makefiles(dir) {
			if slices.Contains(idleLists, a.list) || !strings.Contains(a.value, stem) && !strings.Contains(a.value, ").o") {
				continue
			}
			for _, w := range word.FindAllString(a.value, -1) {
				if matches(dir, w, object) {
					all = all.or(s.member(dir, a, nil).forWordSize(w, stem))
				}
			}
		}
	}
	return all
}

// forWordSize adds the condition that a name such as head_$(BITS).o has.
func (p presence) forWordSize(word, stem string) presence {
	if !strings.Contains(word, "$(BITS)") {
		return p
	}
	fits := kconfig.Defined("64BIT")
	if !strings.Contains(stem, "64") {
		fits = kconfig.Not(fits)
	}
	p.builtIn, p.module = kconfig.And(fits, p.builtIn), kconfig.And(fits, p.module)
	return p
}

// member returns the presence of the objects that an assignment names. Within are the lists that led to it.
func (s *source) member(dir string, a assignment, within []string) presence {
	d := s.directory(dir)
	p := presence{vague: a.vague || d.vague || strings.Contains(a.value, "CONFIG_")}
	switch {
	case slices.Contains(linkedLists, a.list):
		p.builtIn = kconfig.And(d.builtIn, a.asY)
		p.module = kconfig.And(d.any(), a.asM)
	case a.list == "lib":
		p.builtIn = kconfig.And(d.any(), a.applies())
		p.module = kconfig.No
	default:
		whole := s.list(dir, a, within)
		p.builtIn = kconfig.And(whole.builtIn, a.asY)
		p.module = kconfig.And(whole.module, a.applies())
		p.vague = p.vague || whole.vague
	}
	return p
}

// list returns the presence of what the assignment adds to: a composite object, or a variable that others use.
func (s *source) list(dir string, a assignment, within []string) presence {
	const deepest = 6
	all := absent
	within = append(slices.Clip(within), a.list)
	names := []string{"$(" + a.list + ")", "$(" + a.list + "-y)", "$(" + a.list + "-objs)", "$(" + a.list + ":"}
	for _, user := range s.makefiles(dir) {
		if len(within) > deepest || !strings.Contains(user.value, a.list) || slices.Contains(within, user.list) || slices.Contains(idleLists, user.list) {
			continue
		}
		isPart := a.suffixed && slices.Contains(word.FindAllString(user.value, -1), a.list+".o")
		if s.spend() && (isPart || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(user.value, name) })) {
			all = all.or(s.member(dir, user, within))
		}
	}
	if all.unnamed {
		return s.directory(dir).guessed()
	}
	return all
}

// directory returns when Kbuild enters one.
func (s *source) directory(dir string) presence {
	if dir == "." || dir == s.archDir {
		return presence{builtIn: kconfig.Yes, module: kconfig.No}
	}
	if p, known := s.presences[dir]; known {
		return p
	}
	all := absent
	for _, parent := range above(dir) {
		for _, a := range s.makefiles(parent) {
			if a.namesDirectory(parent, dir) {
				all = all.or(entered(s.directory(parent), a))
			}
		}
	}
	if all.unnamed {
		all = s.directory(path.Dir(dir))
		all.vague = true
	}
	s.presences[dir] = all
	return all
}

func (a *assignment) namesDirectory(parent, dir string) bool {
	_, machine, _ := strings.Cut(path.Base(dir), "-")
	if a.list == "machine" || a.list == "plat" { // as in arch/arm/mach-foo
		return path.Dir(dir) == parent && slices.Contains(strings.Fields(a.value), machine)
	}
	if a.list != "subdir" && !slices.Contains(linkedLists, a.list) || !strings.Contains(a.value, path.Base(dir)) {
		return false
	}
	// An architecture's Makefile names its directories from the top.
	return slices.ContainsFunc(strings.Fields(a.value), func(w string) bool { return path.Join(parent, w) == dir || w == dir+"/" })
}

func entered(parent presence, a assignment) presence {
	p := presence{vague: parent.vague || a.vague}
	if a.list == "subdir" {
		p.builtIn = kconfig.No
		p.module = kconfig.And(parent.any(), a.applies())
		return p
	}
	p.builtIn = kconfig.And(parent.builtIn, a.asY)
	p.module = kconfig.Or(kconfig.And(parent.any(), a.asM), kconfig.And(parent.module, a.asY))
	return p
}

var defineFlag = regexp.MustCompile(`-D\s*(\w+)(?:=(\w+))?`)

// flagsDefining returns the -D flags with which a source may be compiled.
func (s *source) flagsDefining(file, macro string) []seenDefinition {
	var all []seenDefinition
	object := strings.TrimSuffix(path.Base(file), path.Ext(file)) + ".o"
	for _, dir := range above(file) {
		for _, a := range s.makefiles(dir) {
			forOther := strings.HasSuffix(a.list, ".o") && !strings.HasSuffix(a.list, "_"+object) && path.Base(a.list) != object
			notInherited := dir != path.Dir(file) && a.list == "ccflags" && !s.presence(file).vague && s.hasMakefile(path.Dir(file))
			if forOther || notInherited || !strings.Contains(a.value, macro) || strings.Contains(a.list, "CHECK") {
				continue
			}
			for _, m := range defineFlag.FindAllStringSubmatch(a.value, -1) {
				if m[1] == macro {
					all = append(all, a.flag(m[2]))
				}
			}
		}
	}
	return all
}

func (a *assignment) flag(value string) seenDefinition {
	if value == "" {
		value = "1"
	}
	active := testOf(a.asY)
	if a.vague {
		active.no = kconfig.Yes
	}
	return seenDefinition{definition{body: []string{value}}, active}
}

// makefileLine returns the condition for a line of a Makefile to have an effect.
func (s *source) makefileLine(at place) *kconfig.Expr {
	dir := path.Dir(at.file)
	for _, a := range s.makefile(at.file) {
		if a.first > at.line || at.line > a.last {
			continue
		}
		// As in CFLAGS_foo.o.
		if _, object, ok := strings.Cut(a.list, "FLAGS_"); ok && strings.HasSuffix(object, ".o") {
			return kconfig.And(a.applies(), s.presence(path.Join(dir, strings.TrimPrefix(object, "REMOVE_"))).any())
		}
		return s.member(dir, a, nil).any()
	}
	return s.directory(dir).any()
}
