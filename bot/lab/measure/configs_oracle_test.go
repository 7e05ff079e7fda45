//go:build measure

package measure

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// A configOracle asks plain make about allmodconfig with one symbol turned down. It has no model of Kconfig.
type configOracle struct {
	t    *testing.T
	tree *workTree
	kernelBuild
	base, allmod string
	// selectors has the entries that select each symbol, and exporters the sources that export each.
	selectors, exporters map[string][]string
	// causes has, for a symbol that is def_bool, those that its entry names.
	causes map[string][]string
}

func newConfigOracle(t *testing.T, repository string) *configOracle {
	o := &configOracle{t: t, tree: newWorkTree(t, repository), selectors: map[string][]string{}, exporters: map[string][]string{}}
	o.base = lab.Run(t, repository, "git", "rev-parse", "master")
	o.tree.checkOut(o.base)
	o.kernelBuild = kernelBuild{source: o.tree.dir, out: t.TempDir()}
	o.allmod = o.configure(nil)
	o.readEntries()
	for _, line := range o.grep("-oE", `^EXPORT_SYMBOL\w*\(\w+`, "*.c", "*.S") {
		source, _, _ := strings.Cut(line, ":")
		_, symbol, _ := strings.Cut(line, "(")
		o.exporters[symbol] = append(o.exporters[symbol], source)
	}
	return o
}

var wantedOn = regexp.MustCompile(`[\s(]([A-Z]\w+)`)

func (o *configOracle) readEntries() {
	o.causes = map[string][]string{}
	entry, isDefBool := "", false
	for _, line := range o.grep("-hE", `^(menu)?config |^\s+(select|def_bool|depends on) `, "*Kconfig*", ":!scripts", ":!arch/[a-w]*/*", ":!arch/xtensa") {
		switch words := strings.Fields(line); {
		case words[0] == "select":
			o.selectors[words[1]] = append(o.selectors[words[1]], entry)
		case words[0] == "def_bool", words[0] == "depends" && isDefBool:
			isDefBool = true
			for _, m := range wantedOn.FindAllStringSubmatch(line, -1) {
				o.causes[entry] = append(o.causes[entry], m[1])
			}
		case words[0] != "depends":
			entry, isDefBool = words[1], false
		}
	}
}

func (o *configOracle) grep(options, pattern string, files ...string) []string {
	found := lab.Finish(o.t, lab.Command(o.tree.dir, append([]string{"git", "grep", options, "-e", pattern, "--"}, files...)...))
	return strings.FieldsFunc(found.Stdout, func(r rune) bool { return r == '\n' })
}

func (o *configOracle) lines(file string) []string {
	return slices.Collect(strings.Lines(lab.Output(o.t, lab.Command(o.tree.dir, "git", "show", o.base+":"+file))))
}

func (o *configOracle) isOn(symbol string) bool { return valueIn(o.allmod, symbol) != "n" }

func valueIn(dotConfig, symbol string) string {
	if _, rest, isSet := strings.Cut(dotConfig, "\nCONFIG_"+symbol+"="); isSet {
		return rest[:1]
	}
	return "n"
}

// configure leaves off what only slows a build.
func (o *configOracle) configure(settings []string) (dotConfig string) {
	for symbol := range strings.FieldsSeq("KASAN KCSAN KMSAN UBSAN KCOV GCOV_KERNEL GCC_PLUGINS WERROR HEADERS_INSTALL X86_NATIVE_CPU") {
		settings = append(settings, symbol+"=n")
	}
	name := lab.Write(o.t, o.out+"/settings", "CONFIG_"+strings.Join(settings, "\nCONFIG_")+"\n")
	o.make(o.t, "KCONFIG_ALLCONFIG="+name, "allmodconfig")
	return lab.Read(o.t, o.out+"/.config")
}

// down returns the settings for a symbol to have a value, with all that turn it on.
func (o *configOracle) down(slip configSlip, value string) []string {
	symbols := []string{slip.off}
	var settings []string
	for n := 0; n < len(symbols); n++ {
		settings = append(settings, symbols[n]+"="+value)
		for _, other := range slices.Concat(o.selectors[symbols[n]], o.causes[symbols[n]]) {
			if other != slip.on && !slices.Contains(symbols, other) {
				symbols = append(symbols, other)
			}
		}
	}
	return settings
}

// ask is complaints, but keeps them for the next run.
func (o *configOracle) ask(slip configSlip, commit string) []configComplaint {
	method := lab.Read(o.t, lab.Project("bot/lab/measure/configs_oracle_test.go"))
	question := hash(method, o.base, o.allmod, slip.diff(o.lines(slip.file)), fmt.Sprint(slip.sources))
	return kept(o.t, filepath.Join(lab.Dir(o.t, "configs"), question), func() []configComplaint { return o.complaints(slip, commit) })
}

// complaints tries the slip's symbol off, and as a module with the slip's entry built in. What the base has with the
// same settings does not count.
func (o *configOracle) complaints(slip configSlip, commit string) []configComplaint {
	var all []configComplaint
	for _, value := range []string{"n", "m"} {
		settings := o.down(slip, value)
		if value == "m" && (slip.on == "" || valueIn(o.allmod, slip.off) != "m" || len(all) > 0) {
			break
		} else if value == "m" {
			settings = append(settings, slip.on+"=y")
		}
		o.tree.checkOut(commit)
		dotConfig := o.configure(settings)
		if valueIn(dotConfig, slip.off) != value || slip.on != "" && slices.Contains([]string{"n", value}, valueIn(dotConfig, slip.on)) {
			continue
		}
		name := fmt.Sprintf("%s=%s", slip.off, value)
		found := o.build(slip.sources, name)
		if len(found) > 0 {
			o.tree.checkOut(o.base)
			o.configure(settings)
			old := o.build(slip.sources, name)
			all = slices.DeleteFunc(found, func(c configComplaint) bool { return slices.Contains(old, c) })
		}
	}
	return all
}

var diagnostic = regexp.MustCompile(`: (?:warning|error): `)

// tags has Kbuild tell what each object is a part of: M for a module, Y for vmlinux, and N for neither. It compiles
// whatever it is asked for by name, so success does not tell. obj-y counts for nothing in a directory that is entered for modules.
const tags = `quiet_modtag=$(if $(part-of-module),[M],$(if $(and $(need-builtin),$(part-of-builtin)),[Y],[N]))`

var tagged = regexp.MustCompile(`(?:CC|AS) \[([MYN])\] +(\S+\.o)\b`)

// makeTagged returns make's errors, and the tag of each object.
func (o *configOracle) makeTagged(options string, sources []string) (log string, tagOf map[string]string) {
	var objects []string
	for _, source := range sources {
		objects = append(objects, objectOf(source))
	}
	lab.Run(o.t, o.out, append([]string{"rm", "-f"}, objects...)...)
	made := lab.Finish(o.t, lab.Command(o.source, slices.Concat([]string{"make", options, jobs, "O=" + o.out, tags}, objects)...))
	tagOf = map[string]string{}
	for _, m := range tagged.FindAllStringSubmatch(made.Stdout, -1) {
		tagOf[m[2]] = m[1]
	}
	return made.Stderr, tagOf
}

// build compiles the sources. A link would take hours, so make only says where it would put their symbols' exporters.
func (o *configOracle) build(sources []string, config string) (all []configComplaint) {
	log, user := o.makeTagged("-k", sources)
	var needs []configComplaint
	var exporters []string
	for _, source := range sources {
		switch object := objectOf(source); {
		case user[object] != "M" && user[object] != "Y":
		case regexp.MustCompile(regexp.QuoteMeta(source)+`:\d+`).MatchString(log) && diagnostic.MatchString(log):
			all = append(all, configComplaint{Source: source, Config: config})
		case exists(o.out + "/" + object):
			for symbol := range strings.FieldsSeq(lab.Run(o.t, o.out, "nm", "-uj", object)) {
				// One exporter, outside arch/, leaves no doubt.
				if own := o.exporters[symbol]; len(own) == 1 && !strings.HasPrefix(own[0], "arch/") && !slices.Contains(sources, own[0]) {
					needs = append(needs, configComplaint{source, symbol, config})
					exporters = append(exporters, own[0])
				}
			}
		}
	}
	if len(exporters) == 0 {
		return all
	}
	_, provider := o.makeTagged("-nk", exporters)
	for n, need := range needs {
		tag := provider[objectOf(exporters[n])]
		if tag == "N" && !o.isBuiltElsewhere(exporters[n]) || tag == "M" && user[objectOf(need.Source)] == "Y" {
			all = append(all, need)
		}
	}
	return all
}

// isBuiltElsewhere reports whether a source is a part of another, or is named by a Makefile above its own. Asked
// for such an object, make takes it for a part of nothing.
func (o *configOracle) isBuiltElsewhere(source string) bool {
	dir, name := path.Dir(source), regexp.QuoteMeta(strings.TrimSuffix(path.Base(source), ".c"))
	isIncluded := len(o.grep("-lE", `include ".*\b`+name+`\.c"`, dir)) > 0
	return isIncluded || exists(o.tree.dir+"/"+dir+"/Makefile") && len(o.grep("-lE", `\b`+name+`\.o`, dir+"/Makefile")) == 0
}
