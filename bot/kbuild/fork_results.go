package kbuild

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kvet/rules"
)

// handOver takes only what the compiler is sure to have said of the real files too.
func (f *fork) handOver(results, jobLog string) error {
	earlier, earlierErr := readProducts(filepath.Join(results, "earlier"))
	later, laterErr := readProducts(filepath.Join(results, "later"))
	status, err := readOptional(results, "status")
	if err := errors.Join(earlierErr, laterErr, err); err != nil {
		return err
	}
	_, line, _ := rules.FirstError(later.log)
	later.failed = status == "1\n" && line > 0 // any other failure may be the machine's
	if earlier.areAsLogged(jobLog) && earlier.isOfRealFiles() && f.undidPatch(earlier.deps) {
		f.earlier.headStart, earlierErr = f.headStart(earlier)
	}
	if (status == "0\n" || later.failed) && later.isOfRealFiles() {
		f.later.headStart, laterErr = f.headStart(later)
	}
	return errors.Join(earlierErr, laterErr)
}

// undidPatch reports whether the child has read the earlier text of each changed file that it has read at all.
func (f *fork) undidPatch(deps string) bool {
	read := strings.Fields(deps)
	for _, name := range read {
		if file, inTree := f.earlier.kernel.builder.treePath(name); inTree {
			read = append(read, file)
		}
	}
	for file, t := range f.twins {
		isRead := slices.Contains(read, file) || slices.Contains(read, t.forkFile()) // which holds through a link too
		if isRead && !slices.Contains(read, t.endFile()) {
			return false
		}
	}
	return true
}

// products are what one side of a fork has left in a directory, beside the compiler's output.
type products struct {
	dir       string
	deps, log string
	failed    bool
}

func readProducts(dir string) (products, error) {
	deps, depsErr := readOptional(dir, "deps")
	log, logErr := readOptional(dir, "log")
	return products{dir: dir, deps: deps, log: log}, errors.Join(depsErr, logErr)
}

// isOfRealFiles reports whether the log quotes no line of a twin's own, and misses no file that the checkout may only lack so far.
func (p products) isOfRealFiles() bool {
	return !strings.Contains(p.log, twinsPath) && !missingFile.MatchString(p.log)
}

// areAsLogged reports whether the job's log starts with their checksum.
func (p products) areAsLogged(jobLog string) bool {
	output, err := os.Open(filepath.Join(p.dir, "output"))
	if err != nil {
		return false
	}
	defer output.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, io.MultiReader(strings.NewReader(p.deps+p.log), output))
	return err == nil && strings.HasPrefix(jobLog, hex.EncodeToString(sum.Sum(nil)))
}

// A headStart stands in for a unit's first command. Its directory appears in the job as ../forked.
type headStart struct{ dir, command string }

var twinFile = regexp.MustCompile(twinsPath + `\S*`)

func (f *fork) headStart(p products) (*headStart, error) {
	target := f.later.unit.target
	steps := []string{"cat ../forked/log >&2", "cp ../forked/deps " + f.deps}
	switch {
	case p.failed:
		steps[1] = "exit 1"
	case f.later.kernel.builder.isClang():
		steps = append(steps, "cp ../forked/output "+target)
	default:
		steps = append(steps, f.compiler+" "+f.flags+" -c -o "+target+" -x assembler ../forked/output")
	}
	return &headStart{p.dir, strings.Join(steps, "; ")}, writeLog(p.dir, "deps", twinFile.ReplaceAllString(p.deps, ""))
}
