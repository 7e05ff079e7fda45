package targets

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// A Choice says which further targets a review builds. The zero value is none.
type Choice struct {
	// Auto allows each architecture that a change calls for, but for the Excluded.
	Auto     bool
	Excluded []*kbuild.Arch
	// Configs allows other configurations, for lines that are still without evidence.
	Configs bool
	// Named are built for the whole change, whether or not it calls for them.
	Named []kbuild.Variant
}

// The words of --targets that are no architecture.
const (
	autoWord    = "auto"
	configsWord = "configs"
	noneWord    = "none"
)

// TargetWords returns the plain words that ParseTargets takes.
func TargetWords() []string {
	words := []string{autoWord, noneWord, configsWord}
	for _, arch := range kbuild.Arches {
		words = append(words, arch.Name)
	}
	return words
}

// ParseTargets reads the list of --targets. One that only takes targets out, or is empty, starts from "auto".
func ParseTargets(words []string) (Choice, error) {
	var c Choice
	var adds, none, noConfigs bool
	for _, word := range words {
		name, minus := strings.CutPrefix(strings.TrimSpace(word), "-")
		var err error
		switch keyword := strings.ToLower(name); {
		case name == "" && !minus:
			continue
		case minus && keyword == configsWord:
			noConfigs = true
		case minus:
			err = c.exclude(name)
		case keyword == noneWord:
			none = true
		case keyword == autoWord:
			c.Auto = true
		case keyword == configsWord:
			c.Configs = true
		default:
			err = c.name(name)
		}
		if err != nil {
			return Choice{}, fmt.Errorf("targets: %w", err)
		}
		adds = adds || !minus
	}
	c.Auto = c.Auto || !adds
	c.Configs = (c.Configs || c.Auto) && !noConfigs
	if none && (c.Auto || c.Configs || len(c.Named) > 0) {
		return Choice{}, errors.New(`targets: "none" cannot go with others`)
	}
	for _, v := range c.Named {
		if slices.Contains(c.Excluded, v.Arch) {
			return Choice{}, fmt.Errorf("targets: %s is both named and taken out", v.Arch.Name)
		}
	}
	return c, nil
}

func (c *Choice) exclude(name string) error {
	arch, err := kbuild.ArchNamed(name)
	if arch == kbuild.DefaultArch {
		return fmt.Errorf("%s is always built", arch.Name)
	}
	c.Excluded = append(c.Excluded, arch)
	return err
}

func (c *Choice) name(text string) error {
	v, err := kbuild.ParseVariant(text)
	if err != nil {
		return err
	}
	if v.String() != kbuild.DefaultArch.Name && !c.names(v) {
		c.Named = append(c.Named, v)
	}
	return nil
}

func (c *Choice) names(v kbuild.Variant) bool {
	return slices.ContainsFunc(c.Named, func(named kbuild.Variant) bool { return named.String() == v.String() })
}

// Allows reports whether anything may be built for the architecture.
func (c *Choice) Allows(arch *kbuild.Arch) bool {
	return arch == kbuild.DefaultArch || c.NamesArch(arch) || c.chooses(arch)
}

// NamesArch reports whether one of the named targets is for the architecture.
func (c *Choice) NamesArch(arch *kbuild.Arch) bool {
	return slices.ContainsFunc(c.Named, func(v kbuild.Variant) bool { return v.Arch == arch })
}

// chooses reports whether kvet may build for the architecture where a change calls for that.
func (c *Choice) chooses(arch *kbuild.Arch) bool {
	return c.Auto && !slices.Contains(c.Excluded, arch)
}
