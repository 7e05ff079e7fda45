package kbuild

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// What a job printed is kept with its result, under these names.
const (
	warningsName = "warnings"
	extraName    = "extra"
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
