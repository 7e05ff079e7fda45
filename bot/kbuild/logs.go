package kbuild

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What a job printed is kept with its result, under these names.
const (
	warningsName = "warnings"
	kconfigName  = "kconfig"
)

func writeLog(dir, name, log string) error {
	file := filepath.Join(dir, name)
	if err := os.RemoveAll(file); err != nil || log == "" { // the job may have left anything there
		return err
	}
	return os.WriteFile(file, []byte(log), 0o644)
}

// readOptional returns a file of a result, or "" if it has none of that name.
func readOptional(dir, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the cache: %w", err)
	}
	return string(data), nil
}

// readLogs fills in what the tools said of an object that compiled.
func (k *Kernel) readLogs(o *Output) error {
	var err error
	o.Warnings, err = readOptional(o.dir, warningsName)
	o.Warnings += o.Unit.kbuildWarning
	if err != nil || !o.Unit.validated() {
		return err
	}
	if k.objtool.trouble != "" {
		o.Validation.Trouble = k.objtool.trouble
		return nil
	}
	o.Validation, err = readValidation(o.dir)
	return err
}

// KconfigLog returns what was printed while the kernel was configured.
func (k *Kernel) KconfigLog() (string, error) { return readOptional(k.prepared.dir, kconfigName) }

// PrepareLog returns what was printed while it was prepared. Of a patched tree, that is about what had to
// be compiled again.
func (k *Kernel) PrepareLog() (string, error) { return readOptional(k.prepared.dir, warningsName) }

// withoutWerror returns the user's make variables, and more, such that a warning stays a warning. The
// .config keeps the symbols that the user turned on, and only the Makefiles see them as off.
func (b *Builder) withoutWerror() []string {
	variables := slices.Clone(b.Target.Make)
	for n, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if name == "W" || name == "KBUILD_EXTRA_WARN" {
			variables[n] = name + "=" + strings.ReplaceAll(value, "e", "")
		}
	}
	for symbol := range strings.SplitSeq(b.kconfig.keptWerror(), "|") {
		if strings.HasSuffix(symbol, "WERROR") && !strings.Contains(symbol, "DISABLE") {
			variables = append(variables, "CONFIG_"+symbol+"=")
		}
	}
	return variables
}
