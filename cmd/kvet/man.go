package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kvet/bot"
	"kvet/rules"
)

func manCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man",
		Short:   "Print the manual page",
		Example: "  kvet man | man -l -",
		Args:    cobra.NoArgs,
		Run:     func(cmd *cobra.Command, _ []string) { printManual(cmd.Root()) },
	}
}

// printManual writes the roff itself. cobra/doc makes a page for each command, some thirty here, and
// has no place for the rules, which are most of what a reader looks up. One page can be searched, and
// can be read from a lone binary that was never installed.
func printManual(root *cobra.Command) {
	fmt.Printf(".TH KVET 1 \"\" \"kvet %s\"\n", bot.Version())
	fmt.Printf(".SH NAME\nkvet \\- %s\n", root.Short)
	fmt.Printf(".SH DESCRIPTION\n%s\n", roff(root.Long))
	fmt.Println(".SH COMMANDS")
	describeCommands(root)
	fmt.Println(".SH RULES")
	for _, r := range rules.All {
		fmt.Printf(".SS %s\n.nf\n%s\n.fi\n", r.Name, roff(r.Doc))
	}
	fmt.Println(".SH ENVIRONMENT")
	fmt.Println(".TP\nNO_COLOR\nturns colour off.")
	fmt.Println(".TP\nXDG_CACHE_HOME\nholds the cache, in the directory kvet.")
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n.", "\n\\&.", "\n'", "\n\\&'")

func roff(text string) string { return `\&` + roffEscapes.Replace(text) }

func describeCommands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		fmt.Printf(".SS %s\n%s.\n", roff(parent.CommandPath()+" "+cmd.Use), roff(cmd.Short))
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			name := "--" + f.Name
			if f.Shorthand != "" {
				name = "-" + f.Shorthand + ", " + name
			}
			fmt.Printf(".TP\n%s\n%s\n", roff(name+" "+value), roff(usage))
		})
		if cmd.Example != "" {
			fmt.Printf(".PP\n.nf\n%s\n.fi\n", roff(cmd.Example))
		}
		describeCommands(cmd)
	}
}
