package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/targets"
	"kvet/config"
	"kvet/rules"
)

func docsPage(t *testing.T, name string) string { return lab.Read(t, lab.Project("docs/"+name+".md")) }

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob(lab.Project("docs/*.md"))
	lab.Must(t, err)
	return append(pages, lab.Project("README.md"), lab.Project("CHANGELOG.md"))
}

func TestTheManualListsWhatThereIs(t *testing.T) {
	for _, r := range rules.All {
		lab.Contains(t, docsPage(t, "rules"), fmt.Sprintf("| `%s` | %s |", r.Name, r.Summary))
	}
	for _, check := range targets.AllChecks() {
		lab.Contains(t, docsPage(t, "checking"), "`"+check+"`")
	}
	for _, arch := range kbuild.Arches {
		lab.Contains(t, docsPage(t, "checking"), " "+arch.Name)
	}
	page := docsPage(t, "configuration")
	for _, key := range keysOf(reflect.TypeFor[config.Config]()) {
		if !regexp.MustCompile("[`.\\[]" + key + "\\b").MatchString(page) {
			t.Errorf("docs/configuration.md lacks the key %s", key)
		}
	}
}

func keysOf(table reflect.Type) (keys []string) {
	for table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
		table = table.Elem()
	}
	if table.Kind() != reflect.Struct {
		return nil
	}
	for field := range table.Fields() {
		if key := field.Tag.Get("toml"); key != "" && key != "-" {
			keys = append(keys, key)
		}
		if field.IsExported() {
			keys = append(keys, keysOf(field.Type)...)
		}
	}
	return keys
}

func TestTheManualsCommandsExist(t *testing.T) {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	commandLine := regexp.MustCompile("(?m)(?:^ {4,}(?:\\$ )?|`)kvet ((?:[^`\n ]+ ?)+)")
	for _, page := range manualPages(t) {
		for _, m := range commandLine.FindAllStringSubmatch(lab.Read(t, page), -1) {
			command, arguments, err := root.Find(strings.Fields(m[1]))
			lab.Must(t, err)
			for _, argument := range arguments {
				if name, isFlag := strings.CutPrefix(argument, "--"); isFlag && !hasFlag(command, strings.Split(name, "=")[0]) {
					t.Errorf("%s: %s has no %s", filepath.Base(page), command.CommandPath(), argument)
				}
			}
		}
	}
}

func hasFlag(command *cobra.Command, name string) bool {
	return slices.ContainsFunc([]*pflag.FlagSet{command.Flags(), command.InheritedFlags()}, func(flags *pflag.FlagSet) bool { return flags.Lookup(name) != nil })
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, notInAnchor := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range manualPages(t) {
		for _, m := range link.FindAllStringSubmatch(lab.Read(t, page), -1) {
			file := page
			if m[1] != "" {
				file = filepath.Join(filepath.Dir(page), m[1])
			}
			text, err := os.ReadFile(file)
			lab.Must(t, err)
			headings := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(text)), ""), " ", "-")
			if m[2] != "" && !strings.Contains(headings, "#-"+m[2]+"\n") {
				t.Errorf("%s: %s has no heading %s", filepath.Base(page), m[1], m[2])
			}
		}
	}
}
