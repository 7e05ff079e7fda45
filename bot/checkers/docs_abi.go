package checkers

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"strings"

	"kvet/bot/git"
)

// The manual has one page for each folder of Documentation/ABI, and that of "testing" takes minutes. So the changed
// file moves to a folder and a page of its own. The others stay, as it may repeat or name what they describe.

const (
	abi          = documentation + "/ABI"
	abiFolder    = abi + "/kvet"
	abiPage      = documentation + "/kvet-abi.rst"
	abiOldScript = "scripts/get_abi.pl"
)

// The extension that calls the Perl script spells its argument in another way.
const abiScript = `
mkdir ` + abiFolder + `; mv "$1" ` + abiFolder + `
if [ -f ` + abiOldScript + ` ]; then folder='ABI/kvet\n   :rst:'; else folder=kvet; fi
printf "ABI\n===\n\n.. kernel-abi:: $folder\n" >` + abiPage

func isABI(file string) bool { return isBelow(path.Dir(file), abi) }

// affectedByABI returns a changed file of the ABI, or what names one that is gone.
func affectedByABI(after git.Tree, file string) []string {
	if after.Lookup(file).IsFile() {
		return []string{file}
	}
	var files []string
	for f := range after.Files(documentation, func(dir string) bool { return dir != bindings }) {
		if isPage(after, f.Path) && bytes.Contains(after.Read(f.Path), []byte(file)) {
			files = append(files, f.Path)
		}
	}
	return files
}

var (
	inABIPage = regexp.MustCompile(regexp.QuoteMeta(abiPage) + `:\d*`)
	// A description that two files have is reported with the lines of both, which would make an old one look new.
	definedTwice = regexp.MustCompile(`(?m)^(?:WARNING|Warning): (.* is defined \d+ times): (.*)$`)
	definedAt    = regexp.MustCompile(`(` + abi + `/[^\s:;]+)(?::(\d+))?`)
)

// inTermsOfABI makes a log read as if the file had stayed in its place.
func inTermsOfABI(log, file string) string {
	log = strings.ReplaceAll(log, file+" not found", "")
	log = strings.ReplaceAll(log, abiFolder+"/"+path.Base(file), file)
	log = inABIPage.ReplaceAllLiteralString(log, file+":0")
	return definedTwice.ReplaceAllStringFunc(log, func(line string) string {
		m := definedTwice.FindStringSubmatch(line)
		for _, place := range definedAt.FindAllStringSubmatch(m[2], -1) {
			if place[1] == file || place[1] == file+"lines" { // the parser leaves out a space before that word
				return file + ":" + cmp.Or(place[2], "0") + ": WARNING: " + m[1]
			}
		}
		return ""
	})
}
