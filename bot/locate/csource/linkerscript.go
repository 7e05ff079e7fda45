package csource

import (
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// LinkerDefines reports whether a linker script seems to give the symbol a value, and whether one has it at all.
func (s *Search) LinkerDefines(symbol string) (defines, mentions bool) {
	for _, script := range filter(s.with(mentioned, symbol), s.linksKernel) {
		mentions = true
		l := lexer{src: s.tree.Read(script)}
		for l.at < len(l.src) {
			line := l.line()
			at := slices.Index(line, symbol)
			assigned := at >= 0 && at+2 < len(line) && line[at+1] == "=" && line[at+2] != "="
			defines = defines || assigned
		}
	}
	// The bounds of a section are pasted together from its name, or from a label.
	for _, bound := range []string{"__start", "__stop", "_start", "_end"} {
		for _, stem := range []string{strings.TrimPrefix(symbol, bound), strings.TrimSuffix(symbol, bound)} {
			for _, word := range []string{stem, strings.TrimPrefix(stem, "_"), strings.TrimLeft(stem, "_")} {
				defines = defines || stem != symbol && strings.HasPrefix(symbol, "__") && slices.ContainsFunc(s.with(mentioned, word), s.linksKernel)
			}
		}
	}
	return defines, mentions
}

// linksKernel is true for the linker scripts of vmlinux, and for the headers that hold their lists of aliases.
func (s *Search) linksKernel(file string) bool {
	hasAliases := kbuild.IsHeader(file) && s.has(file, "PROVIDE")
	return isScriptOfVmlinux(file) || hasAliases && slices.ContainsFunc(s.includers(file), isScriptOfVmlinux)
}

// isScriptOfVmlinux tells those from the scripts of the vDSO and of boot code.
func isScriptOfVmlinux(file string) bool {
	return kbuild.IsLinkerScript(file) && strings.Contains(file, "vmlinux") && !strings.Contains(file, "/boot/")
}
