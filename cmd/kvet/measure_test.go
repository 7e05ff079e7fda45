//go:build measure

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// setting returns an environment variable, or a default.
func setting(name, otherwise string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return otherwise
}

func numberSetting(t *testing.T, name string, otherwise int) int {
	number, err := strconv.Atoi(setting(name, strconv.Itoa(otherwise)))
	lab.Must(t, err)
	return number
}

func TestFaultCampaign(t *testing.T) {
	faultCampaign(t, uint64(numberSetting(t, "SEED", 1)), 200)
}

func fastImport(t *testing.T, dir, script string) {
	cmd := lab.Command(dir, "git", "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(script)
	lab.Output(t, cmd)
}

func data(text string) string { return fmt.Sprintf("data %d\n%s\n", len(text), text) }
