package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"kvet/bot"
	"kvet/bot/cli"
	"kvet/bot/report"
	"kvet/config"
	"kvet/rules/maintainers"
)

type ccFlags struct {
	configFlags
	tree                            string
	paths, archOnly, entries, names bool
}

func ccCommand() *cobra.Command {
	var f ccFlags
	cmd := &cobra.Command{
		Use:   "cc [RANGE | FILE... | DIR | -]",
		Short: "Print whom a series must reach, one address to a line",
		Long: `Print whom a series must reach, one address to a line.

These are the people and lists that "get_maintainer.pl --nogit --nogit-fallback" names.`,
		Example: `  kvet cc
  git send-email --cc-cmd='kvet cc --names' outgoing/
  kvet cc --entries --files arch/x86/kernel/ftrace.c`,
		RunE: f.loaded(f.run),
	}
	addTree(cmd, &f.tree)
	cmd.Flags().BoolVar(&f.paths, "files", false, "the arguments are paths from the top of the tree")
	cmd.Flags().BoolVar(&f.archOnly, "arch", false, "print only the owners of arch files, whom the archcc rule asks for")
	cmd.Flags().BoolVar(&f.entries, "entries", false, "print the titles of the MAINTAINERS entries instead")
	cmd.Flags().BoolVar(&f.names, "names", false, "print each person's name too")
	cmd.MarkFlagsMutuallyExclusive("names", "entries")
	cmd.MarkFlagsMutuallyExclusive("names", "arch")
	f.addArchive(cmd)
	return cmd
}

func (f *ccFlags) run(ctx context.Context, c *config.Config, args []string) error {
	r, err := bot.OpenTree(ctx, c, f.tree)
	if err != nil {
		return err
	}
	defer r.Close()
	directory, err := cli.OpenDirectory(r)
	if err != nil {
		return err
	}
	var patches maintainers.Patches
	if f.paths {
		patches = directory.Paths(args)
	} else {
		patches, err = cli.Input{Args: args, Stdin: os.Stdin}.Patches(ctx, c, r)
		if err != nil {
			return err
		}
	}
	lines := f.lines(directory, patches)
	if err := r.Err(); err != nil {
		return err
	}
	for _, line := range lines {
		fmt.Println(report.Clean(line))
	}
	return nil
}

func (f *ccFlags) lines(directory cli.Directory, patches maintainers.Patches) []string {
	switch {
	case f.archOnly && f.entries:
		return directory.ArchOwners(patches).Names()
	case f.archOnly:
		owners := directory.ArchOwners(patches)
		return append(owners.People(), owners.AllLists()...)
	case f.entries:
		return directory.Entries(patches).Names()
	}
	var lines []string
	for _, person := range directory.Recipients(patches) {
		if !f.names {
			person.Name = ""
		}
		lines = append(lines, person.String())
	}
	return lines
}
