package kbuild

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Commands returns the lines for a shell that configure the target without kvet, and then make the goals. Given
// the .config that they lead to, they leave out the settings that have no effect. For that one run of make, the
// sources to skip are empty: it looks for each in the build directory first.
func (t Target) Commands(dotConfig string, goals []string, skip ...string) ([]string, error) {
	k, err := readKconfig(t)
	if err != nil {
		return nil, err
	}
	const dir = "../kvet-build"
	makeWith := func(arguments ...string) string {
		words := slices.Concat([]string{"make", "-s", "O=" + dir, "ARCH=" + t.Arch.makeName}, t.Make, arguments)
		return quoteAll(words)
	}
	write := ":"
	if settings := k.telling(dotConfig); len(settings) > 0 {
		write = "printf 'CONFIG_%s\\n' " + quoteAll(settings)
	}
	commands := []string{"mkdir -p " + dir}
	switch {
	case strings.HasPrefix(k.target, "all"):
		commands = append(commands, write+" >"+dir+"/settings", makeWith("KCONFIG_ALLCONFIG=settings", k.target))
	case k.target == "olddefconfig":
		commands = append(commands, "cp "+quoteAll([]string{filepath.Base(t.Kconfig[0])})+" "+dir+"/.config")
		commands = append(commands, write+" >>"+dir+"/.config", makeWith("olddefconfig"))
	default:
		commands = append(commands, makeWith(k.target), write+" >>"+dir+"/.config", makeWith("olddefconfig"))
	}
	for _, source := range skip {
		commands = append(commands, "install -D /dev/null "+quoteAll([]string{dir + "/" + source}))
	}
	if len(goals) > 0 {
		commands = append(commands, makeWith(goals...)+" -j$(nproc)")
	}
	for _, source := range skip {
		commands = append(commands, "rm "+quoteAll([]string{dir + "/" + source}))
	}
	return commands, nil
}

// telling returns the last setting of each symbol, without CONFIG_. Of kvet's own, it keeps those that the tree
// knows and that the make target would not give anyway.
func (k *kconfig) telling(dotConfig string) []string {
	known := map[string]bool{}
	for _, s := range parseSettings(dotConfig) {
		known[s.symbol] = true
	}
	asked := map[string]bool{}
	inherited := map[setting]bool{}
	for _, s := range k.asked {
		asked[s.symbol] = asked[s.symbol] || !s.inherited
		inherited[setting{symbol: s.symbol, value: s.value}] = s.inherited
	}
	var words []string
	seen := map[string]bool{}
	for _, s := range slices.Backward(parseSettings(k.settings)) {
		matters := known[s.symbol] && !inherited[s] && (k.target != minimalWord || s.value != "n")
		if !seen[s.symbol] && (asked[s.symbol] || matters || dotConfig == "") {
			words = append(words, s.symbol+"="+s.value)
		}
		seen[s.symbol] = true
	}
	slices.Reverse(words)
	return words
}

var plainWord = regexp.MustCompile(`^[\w=+./,:-]+$`)

// quoteAll joins words for a shell. A patch chooses the names of its objects.
func quoteAll(words []string) string {
	quoted := slices.Clone(words)
	for n, word := range quoted {
		if !plainWord.MatchString(word) {
			quoted[n] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Goals returns what make must be asked for to compile the unit.
func (u *Unit) Goals() []string {
	switch {
	case u.exportedHeader != "":
		return []string{"headers", exportedHeaders + "/"}
	case u.deviceTreeFiles != nil:
		return []string{inDeviceTrees.ReplaceAllString(u.Object, "")}
	case u.IsHeaderTest() || u.IsScript() || !u.Linked:
		return []string{"-k", "all"}
	case strings.Contains(u.target, "/../"): // as for the display code of amdgpu
		return []string{strings.TrimPrefix(u.target, "./")}
	case !within(u.Object, u.Dir.Path):
		return []string{"-k", "all"}
	}
	return []string{u.Object}
}
