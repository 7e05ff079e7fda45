package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"kvet/bot"
	"kvet/bot/cli"
	"kvet/bot/review/report"
)

func ccCommand() *cobra.Command {
	var settings configFlags
	var tree string
	var paths, archOnly, entries bool
	cmd := &cobra.Command{
		Use:   "cc [RANGE | FILE... | DIR | -]",
		Short: "Print whom a series must reach, one address to a line",
		Example: `  kvet cc
  git send-email --cc-cmd='kvet cc' outgoing/
  kvet cc --entries --files arch/x86/kernel/ftrace.c`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := settings.load()
			if err != nil {
				return err
			}
			r, err := bot.OpenTree(cmd.Context(), c, tree)
			if err != nil {
				return err
			}
			defer r.Close()
			files := args
			if !paths {
				input := cli.Input{Args: args, Stdin: os.Stdin}
				files, err = input.Files(cmd.Context(), c, r)
				if err != nil {
					return err
				}
			}
			owners, err := cli.Owners(r, files, archOnly)
			if err != nil {
				return err
			}
			lines := append(owners.People(), owners.AllLists()...)
			if entries {
				lines = owners.Names()
			}
			for _, line := range lines {
				fmt.Println(report.Clean(line))
			}
			return nil
		},
	}
	addTree(cmd, &tree)
	cmd.Flags().BoolVar(&paths, "files", false, "the arguments are paths from the top of the tree")
	cmd.Flags().BoolVar(&archOnly, "arch", false, "print only the owners of arch files, whom the archcc rule asks for")
	cmd.Flags().BoolVar(&entries, "entries", false, "print the titles of the MAINTAINERS entries instead")
	return cmd
}
