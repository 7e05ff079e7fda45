// Package objects runs the object rules on what somebody else has built: objects, modules, vmlinux.o
// and whole build folders.
package objects

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"kvet/bot/review"
	"kvet/bot/review/kbuild"
	"kvet/rules"
)

// A Check says how to judge the objects.
type Check struct {
	// Kconfig is the build's .config. Mitigations, if not nil, overrides it.
	Kconfig     string
	Mitigations []string
	Tables      []string
}

// A Report is the outcome of a Check.
type Report struct {
	Objects     int      `json:"objects"`
	Mitigations []string `json:"mitigations"`
	// Why says how the mitigations are known.
	Why       string             `json:"why"`
	Findings  []rules.Finding    `json:"findings"`
	Unchecked []review.Unchecked `json:"unchecked"`
}

// Run does the check.
func (c Check) Run(b *Build) (*Report, error) {
	pass := rules.Pass{Program: b.Program, Tables: c.Tables}
	r := &Report{Objects: len(b.Program.Objects), Unchecked: b.Skipped}
	var err error
	if pass.Mitigations, r.Why, err = c.mitigations(b); err != nil {
		return nil, err
	}
	// Kbuild links the folder "source" to the tree, if that is not the build folder itself.
	source, err := filepath.EvalSymlinks(filepath.Join(b.Root, "source"))
	if err != nil {
		source = b.Root
	}
	if header, err := os.ReadFile(filepath.Join(source, review.AnnotationHeader)); err == nil {
		pass.SectionPerAnnotation = review.SectionPerAnnotation(header)
	}
	r.Mitigations, r.Findings = pass.Mitigations.Names(), append([]rules.Finding{}, pass.Run()...)
	for n := range r.Findings {
		f := &r.Findings[n]
		if f.File, f.Line, _ = f.At.Line(); f.File == "" {
			f.File = b.sources[f.Object]
		}
		f.File = strings.TrimPrefix(f.File, source+"/")
	}
	for _, o := range b.Program.Objects {
		for _, gap := range o.Gaps {
			r.Unchecked = append(r.Unchecked, review.Unchecked{File: o.Name, Reason: gap.String()})
		}
	}
	rules.Identify(r.Findings)
	return r, nil
}

func (c Check) mitigations(b *Build) (m rules.Mitigations, why string, err error) {
	if c.Mitigations != nil {
		m, err = rules.ParseMitigations(c.Mitigations)
		return m, "as given", err
	}
	name := c.Kconfig
	if name == "" && b.Root != "" {
		name = filepath.Join(b.Root, ".config")
	}
	if name == "" {
		return rules.InferMitigations(b.Program.Objects), "assumed from the code, as there is no .config", nil
	}
	text, err := kbuild.ReadConfig(name)
	if err == nil && !strings.Contains(text, "CONFIG_") {
		err = errors.New(name + " sets no option")
	}
	return rules.ConfiguredMitigations(text), "from " + name, err
}
