package csource

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"kvet/bot/kbuild"
)

// A file is indexed by terms. Each is a word, and one of these marks for the part that it plays.
const (
	mentioned = 0
	defined   = '#' // by #define or .macro
	undefined = '!' // by #undef
	forced    = '-' // the base name of a header that a Makefile gives to -include
	prefix    = '>' // pasted onto what follows: asm_##name, "asm_" #name or asm_\name
	suffix    = '<' // pasted onto what precedes
	topLevel  = '{' // where it may be defined or exported: see scopeTracker
	included  = '/' // the end of an #include's path, or a file that a Makefile names
)

// term hashes with FNV-1a, which must not change while indexes of this format exist.
func term[T string | []byte](mark byte, name T) uint32 {
	h := (2166136261 ^ uint32(mark)) * 16777619
	for n := range len(name) {
		h = (h ^ uint32(name[n])) * 16777619
	}
	return h
}

// includeKey is the part of a header's path that its includers are found by: the last two elements.
func includeKey(spelled string) string {
	dir, base := path.Split(spelled)
	if parent := path.Base(dir); parent != "." {
		return parent + "/" + base
	}
	return base
}

// includedPath returns the path that follows the word include, or "".
func includedPath(rest []byte) string {
	const longest = 200
	rest = bytes.TrimSpace(rest[:min(len(rest), longest)])
	if len(rest) == 0 || rest[0] != '<' && rest[0] != '"' {
		return ""
	}
	if end := bytes.IndexAny(rest[1:], `>"`); end >= 0 {
		rest = rest[:1+end]
	}
	return string(rest[1:])
}

var (
	forcedFile = regexp.MustCompile(`-(?:include|imacros)\s+\S*?([\w.-]+\.h)\b`)
	makeFile   = regexp.MustCompile(`[\w+-]+\.o\b|\b(?:Makefile|Kbuild)[.\w-]+|[\w-]+\.mk\b`)
)

// A fileKind decides which terms a file gets.
type fileKind uint8

const (
	sourceFile fileKind = iota
	assemblyFile
	headerFile
	makefile
)

func kindOf(name string) fileKind {
	switch {
	case kbuild.IsMakefile(name):
		return makefile
	case kbuild.IsHeader(name):
		return headerFile
	case IsAssembly(name):
		return assemblyFile
	}
	return sourceFile
}

func isSource(name string) bool { return kindOf(name) <= assemblyFile }

// A termSet gathers the terms of one file. It may keep one twice, which costs less than to make sure.
type termSet struct {
	all    []uint32
	recent [8192]uint32
}

var termSets = sync.Pool{New: func() any { return new(termSet) }}

func (s *termSet) add(mark byte, name []byte) {
	h := term(mark, name)
	slot := &s.recent[h%uint32(len(s.recent))]
	if *slot != h {
		*slot = h
		s.all = append(s.all, h)
	}
}

// take returns the terms, and leaves the set empty.
func (s *termSet) take() []uint32 {
	all := slices.Clone(s.all)
	s.all = s.all[:0]
	for _, h := range all {
		s.recent[h%uint32(len(s.recent))] = 0
	}
	return all
}

// terms returns those of a file, in no order and with a few repeats.
func terms(src []byte, kind fileKind) []uint32 {
	set := termSets.Get().(*termSet)
	defer termSets.Put(set)
	if kind != makefile {
		scanTerms(src, kind, set)
		return set.take()
	}
	wordsIn(src, func(w []byte) { set.add(mentioned, w) })
	for _, name := range makeFile.FindAll(src, -1) {
		set.add(included, name)
	}
	for _, m := range forcedFile.FindAllSubmatch(src, -1) {
		set.add(forced, m[1])
	}
	return set.take()
}

func scanTerms(src []byte, kind fileKind, set *termSet) {
	l := lexer{src: src}
	var last, beforeLast []byte
	var scope scopeTracker
	addTopLevel := func(w []byte) { set.add(topLevel, w) }
	for t := l.next(); t.kind != 0; t = l.next() {
		this := src[t.start:t.end]
		if kind == sourceFile {
			scope.step(src, t, addTopLevel)
		}
		switch t.kind {
		case word:
			set.add(mentioned, this)
			if kind == assemblyFile { // which has no scopes
				set.add(topLevel, this)
			}
			// The value of a macro that is then given to one such as __PASTE().
			if string(beforeLast) == "define" && bytes.HasSuffix(this, []byte("_")) {
				set.add(prefix, this)
			}
			switch {
			case string(last) == "define" || string(last) == "macro" && string(beforeLast) == ".":
				set.add(defined, this)
			case string(last) == "undef":
				set.add(undefined, this)
			case string(last) == "##", string(last) == ")" && bytes.HasSuffix(src[:t.start], []byte(`\()`)):
				set.add(suffix, this)
			case string(last) == "#" && string(this) == "include":
				if spelled := includedPath(src[t.end:]); spelled != "" {
					set.add(included, []byte(includeKey(spelled)))
				}
			}
		case text:
			wordsIn(this, func(w []byte) { set.add(mentioned, w) })
			if kind == assemblyFile {
				wordsIn(this, addTopLevel)
			}
		case punctuation:
			if this[0] != '#' && this[0] != '\\' {
				break
			}
			stem := trailingWord(bytes.TrimSuffix(last, []byte(`"`)))
			if len(stem) > 0 {
				set.add(prefix, stem)
			}
		}
		last, beforeLast = this, last
	}
}

func trailingWord(b []byte) []byte {
	at := len(b)
	for at > 0 && wordByte[b[at-1]] {
		at--
	}
	if at > 0 && at < len(b) && b[at-1] == '\\' {
		at++
	}
	return b[at:]
}

// splits calls use for each way in which a macro could have pasted name together.
func splits(name string, use func(mark byte, affix, stem string)) {
	for at := 1; at < len(name)-1; at++ {
		if name[at] != '_' {
			continue
		}
		if head := name[:at+1]; strings.Trim(head, "_") != "" {
			use(prefix, head, name[at+1:])
		}
		if strings.Trim(name[:at], "_") != "" {
			use(suffix, name[at:], name[:at])
		}
	}
}
