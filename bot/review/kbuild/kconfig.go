package kbuild

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A kconfig is a recipe for a .config: a make target, and settings that override it.
type kconfig struct {
	name     string
	target   string // "olddefconfig" when the settings are a whole .config
	settings string
}

func settings(value string, options ...string) string {
	var b strings.Builder
	for _, option := range options {
		fmt.Fprintf(&b, "CONFIG_%s=%s\n", option, value)
	}
	return b.String()
}

var (
	// What kvet checks for, under old and new names. A target gets these; a user's own .config does not.
	hardening = settings("y", "64BIT", "X86_KERNEL_IBT", "CPU_MITIGATIONS", "SPECULATION_MITIGATIONS", "SLS", "MITIGATION_SLS")
	// Instrumentation is slow and changes the code under review.
	plain = settings("n", "KASAN", "KCSAN", "KMSAN", "UBSAN", "KCOV", "GCOV_KERNEL")
	// With these, objects would not be machine code, would need tools that are not built, or would fail on a warning.
	buildable = settings("n", "GCC_PLUGINS", "WERROR", "RUST", "LTO_CLANG_FULL", "LTO_CLANG_THIN", "DEBUG_INFO_SPLIT") + settings("y", "LTO_NONE")
	// Return thunks hide a missing int3 inside RET and JMP_NOSPEC.
	noThunks = settings("n", "RETPOLINE", "MITIGATION_RETPOLINE", "RETHUNK", "MITIGATION_RETHUNK")

	configTarget = regexp.MustCompile(`^[a-z0-9_]+config$`)
	configLine   = regexp.MustCompile(`^(?:CONFIG_\w+=.*|#.*|)$`)
)

func readKconfig(parts []string) (kconfig, error) {
	k := kconfig{target: "allmodconfig", settings: hardening + plain}
	names := []string{k.target}
	for n, part := range parts {
		_, notFile := os.Stat(part)
		switch word := strings.ToLower(part); {
		case notFile != nil && word == "nothunks":
			k.settings += noThunks
		case notFile != nil && configTarget.MatchString(word):
			if n > 0 {
				return k, fmt.Errorf("the kconfig target %s must come before any fragment", part)
			}
			k.target, names = word, nil
		case strings.HasPrefix(part, "CONFIG_") && configLine.MatchString(part):
			k.settings += part + "\n"
		default:
			text, err := ReadConfig(part)
			if err != nil {
				return k, err
			}
			if whole := strings.Contains(text, "\nCONFIG_CC_VERSION_TEXT=") || filepath.Base(part) == ".config"; whole && n == 0 {
				k.target, k.settings, names = "olddefconfig", "", nil
			}
			k.settings, part = k.settings+text, filepath.Base(part)
		}
		names = append(names, part)
	}
	k.name, k.settings = strings.Join(names, " + "), k.settings+buildable
	return k, nil
}

// ReadConfig reads a .config or a fragment of one.
func ReadConfig(name string) (string, error) {
	data, err := os.ReadFile(name)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", fmt.Errorf("the kernel configuration: %w", err)
	}
	var text strings.Builder
	for n, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); !configLine.MatchString(line) {
			return "", fmt.Errorf("%s:%d: %.60q is not of the form CONFIG_NAME=value", name, n+1, line)
		}
		text.WriteString(line + "\n")
	}
	return text.String(), nil
}
