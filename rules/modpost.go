package rules

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
)

// ModpostSource is the file that says what a tree's modpost lets pass. That changes between releases.
const ModpostSource = "scripts/mod/modpost.c"

// Modpost holds what the rules need to know of it. The zero value is for a tree that is not at hand, and
// lets pass whatever any release does.
type Modpost struct {
	// exemptions are for the variables that may point into init or exit sections.
	exemptions       []exemption
	wantsDescription bool
	// exportsTrimmed means that an export which no module needs leaves no trace in its object, as in Linux 6.1.
	exportsTrimmed bool
}

type exemption struct{ variables, sections []string }

var (
	initSections = []string{".init.*", ".meminit.*"}
	exitSections = []string{".exit.*"}

	anyReleasesExemptions = []exemption{{
		variables: []string{"*_ops", "*_ops.llvm.*", "*_console", "*_probe", "*_probe_one", "*_template", "*_timer", "*_sht", "*driver"},
		sections:  slices.Concat(initSections, exitSections),
	}}

	namePatterns   = regexp.MustCompile(`match\(fromsym, PATTERNS\(((?s).*)`)
	targetSections = regexp.MustCompile(`match\(tosec, .*`)
	quoted         = regexp.MustCompile(`"([^"\s]+)"`)
)

// ReadModpost takes the facts from modpost's source, and from a .config.
func ReadModpost(source, config []byte) Modpost {
	m := Modpost{
		wantsDescription: bytes.Contains(source, []byte(`if (!get_modinfo(&info, "description"))`)),
		exportsTrimmed:   !bytes.Contains(source, []byte(`".export_symbol"`)) && bytes.Contains(config, []byte("CONFIG_TRIM_UNUSED_KSYMS=y")),
	}
	_, function, _ := bytes.Cut(source, []byte("int secref_whitelist("))
	function, _, _ = bytes.Cut(function, []byte("\n}"))
	for clause := range strings.SplitSeq(string(function), "return 0;") {
		names := namePatterns.FindString(clause)
		if names == "" || !strings.Contains(clause, "DATA_SECTIONS") {
			continue
		}
		e := exemption{sections: sectionsNamedIn(targetSections.FindString(clause))}
		for _, match := range quoted.FindAllStringSubmatch(names, -1) {
			e.variables = append(e.variables, match[1])
		}
		m.exemptions = append(m.exemptions, e)
	}
	return m
}

// sectionsNamedIn turns modpost's macros into patterns.
func sectionsNamedIn(text string) []string {
	var sections []string
	if strings.Contains(text, "_XXXINIT_SECTIONS") {
		sections = append(sections, ".meminit.*")
	}
	if strings.Contains(text, "ALL_INIT_SECTIONS") {
		sections = append(sections, initSections...)
	}
	if strings.Contains(text, "EXIT_SECTIONS") {
		sections = append(sections, exitSections...)
	}
	return sections
}

// exempts reports whether a variable's name lets it point into the section.
func (m Modpost) exempts(variable, section string) bool {
	exemptions := m.exemptions
	if exemptions == nil {
		exemptions = anyReleasesExemptions
	}
	return slices.ContainsFunc(exemptions, func(e exemption) bool {
		return matchesAny(variable, e.variables...) && matchesAny(section, e.sections...)
	})
}

func matchesAny(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a bad pattern matches nothing
		return matched
	})
}
