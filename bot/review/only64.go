package review

import (
	"context"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// i386 is added to a review for the sake of portable C. It also meets code that was written for x86-64 and works
// there, but that nothing keeps out of a 32-bit kernel. Nobody asked for that kernel, so such a fault is a warning.

// softenOnly64 takes i386's findings. The ledger must not have that target's evidence yet.
func (f *further) softenOnly64(ctx context.Context, findings []rules.Finding) error {
	for n := range findings {
		found := &findings[n]
		advice, err := f.whyOnly64(ctx, found)
		if err != nil {
			return err
		}
		if advice != "" {
			found.Severity = rules.Warning
			found.Advice = strings.TrimSpace(found.Advice + " " + advice)
		}
	}
	return nil
}

// whyOnly64 returns nothing for a fault of portable or of 32-bit code.
func (f *further) whyOnly64(ctx context.Context, found *rules.Finding) (advice string, err error) {
	if !f.main.checked[found.Object] || f.hasUnbuilt(found.File, found.Patch) {
		return "", nil
	}
	if isAboutAssembly(found) && slices.Contains(f.lines.PatchesOf(found.File), found.Patch) {
		return "x86-64 assembles this. If it is for x86-64 alone, the Makefile or an #ifdef should say so.", nil
	}
	if !found.Undefined() || !f.callsOn64(found.Target) {
		return "", nil
	}
	search, err := f.main.index.Search(ctx, f.change.tip())
	if err != nil {
		return "", err
	}
	for _, offer := range search.OffersAmong(found.Target, kbuild.DefaultArch.Owns) {
		if offer.Defines {
			return offer.Source + " has a definition. If that is for x86-64 alone, the caller should depend on X86_64.", nil
		}
	}
	return "", nil
}

func (f *further) hasUnbuilt(file string, patch int) bool {
	return slices.ContainsFunc(f.lines.Unbuilt(), func(u evidence.Unbuilt) bool { return u.File == file && u.Patch == patch })
}

func (f *further) callsOn64(symbol string) bool {
	return slices.ContainsFunc(f.calls, func(c newCall) bool { return c.Arch == kbuild.DefaultArch && c.Symbol == symbol })
}

// isAboutAssembly knows the assembler's errors by their capital, and gcc's about operands by their wording.
func isAboutAssembly(found *rules.Finding) bool {
	if !isCompileError(*found) {
		return false
	}
	return csource.IsAssembly(found.File) || strings.HasPrefix(found.Message, "Error: ") || strings.Contains(found.Message, "'asm'")
}
