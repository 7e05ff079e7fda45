package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kvet/bot"
)

func warmCommand() *cobra.Command {
	var settings configFlags
	var tree string
	cmd := &cobra.Command{
		Use:   "warm [REVISION]",
		Short: "Prepare and index a base ahead of time, so that the first check on it is quick",
		Long: `Prepare and index a base ahead of time, so that the first check on it is quick.

The default is the upstream of the current branch, or HEAD if it has none.`,
		Example: "  git pull --rebase && kvet warm\n  kvet warm -C ~/linux --kconfig defconfig v6.12",
		Args:    cobra.MaximumNArgs(1),
	}
	addTree(cmd, &tree)
	settings.addFile(cmd)
	settings.addBuild(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := settings.load()
		if err != nil {
			return err
		}
		r, err := bot.OpenTree(cmd.Context(), c, tree)
		if err != nil {
			return err
		}
		defer r.Close()
		base, err := r.Resolve(cmp.Or(strings.Join(args, ""), r.Upstream(r.Branch()), "HEAD"))
		if err != nil {
			return err
		}
		reviewer, err := bot.NewReviewer(cmd.Context(), c, true) // a base is trusted in every review
		if err != nil {
			return err
		}
		var progress progressLine
		reviewer.Build.Progress = progress.show
		result, err := reviewer.Warm(cmd.Context(), base.Tree)
		if progress.clear(); err != nil {
			return err
		}
		_, err = fmt.Printf("ready: %.12s (%q), x86-64 %s\n", base.Hash, base.Title(), result.Config)
		return err
	}
	return cmd
}
