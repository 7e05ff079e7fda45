package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kvet/bot"
	"kvet/bot/cli"
	"kvet/bot/report"
	"kvet/config"
)

func warmCommand() *cobra.Command {
	var settings configFlags
	var tree string
	var all bool
	cmd := &cobra.Command{
		Use:   "warm [REVISION]",
		Short: "Prepare and index a base ahead of time, so that the first check on it is quick",
		Long: `Prepare and index a base ahead of time, so that the first check on it is quick.

The default is the upstream of the current branch, or HEAD if it has none.

With --all it also compiles every object once, and remembers a summary of each. A scan from that base
then compiles only the new side. That takes as long as a build. It can be interrupted, and goes on where it was.`,
		Example: "  git pull --rebase && kvet warm\n  kvet warm -C ~/linux --kconfig defconfig v6.12",
		Args:    cobra.MaximumNArgs(1),
	}
	addTree(cmd, &tree)
	cmd.Flags().BoolVar(&all, "all", false, "also remember a summary of every object")
	settings.addFile(cmd)
	settings.addBuild(cmd)
	cmd.RunE = settings.loaded(func(ctx context.Context, c *config.Config, args []string) error {
		revision := ""
		if len(args) > 0 {
			revision = args[0]
		}
		return warm(ctx, c, tree, revision, all)
	})
	return cmd
}

func warm(ctx context.Context, c *config.Config, tree, revision string, all bool) error {
	r, err := bot.OpenTree(ctx, c, tree)
	if err != nil {
		return err
	}
	defer r.Close()
	base, err := r.Resolve(cmp.Or(revision, r.Upstream(r.Branch()), "HEAD"))
	if err != nil {
		return err
	}
	reviewer, err := cli.NewWarmer(ctx, c, base)
	if err != nil {
		return err
	}
	var progress progressLine
	reviewer.Progress = progress.show
	result, err := reviewer.Warm(ctx, base.Tree)
	progress.clear()
	if err != nil {
		return err
	}
	_, err = fmt.Printf("ready: %.12s (%q), %s\n", base.Hash, base.Title(), readyTargets(result))
	if err != nil || !all {
		return err
	}
	result, err = reviewer.WarmAll(ctx, base.Tree)
	progress.clear()
	if err != nil {
		return err
	}
	_, err = fmt.Printf("remembered: %s, %d of them compiled now\n", report.Count(result.Objects, "object"), result.Compiled)
	return err
}

// readyTargets goes on with a line for each target that could not be prepared.
func readyTargets(r *report.Report) string {
	text := r.Target()
	for _, t := range r.Further {
		text += ", " + t.Name
		if strings.Contains(t.Variant, "+clang") {
			text += " with clang"
		}
	}
	for _, u := range r.Unchecked {
		text += "\n" + report.Clean(u.Reason)
	}
	return text
}
