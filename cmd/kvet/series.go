package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"kvet/bot/cli"
	"kvet/bot/report"
	"kvet/config"
	"kvet/mail"
)

func seriesCommand() *cobra.Command {
	var settings configFlags
	cmd := &cobra.Command{
		Use:   "series MBOX...",
		Short: "Show how mail groups into series",
		Long:  "Show how mail groups into series, oldest first. It takes the same mail as check does.",
		Example: `  kvet series thread.mbox.gz
  kvet series --format json ~/Maildir`,
		Args: cobra.MinimumNArgs(1),
	}
	format := addChoice(cmd, "format", "how to write the result", "text", "json")
	settings.addFile(cmd)
	settings.addArchive(cmd)
	cmd.RunE = settings.loaded(func(ctx context.Context, c *config.Config, args []string) error {
		input := cli.Input{Args: args, Stdin: os.Stdin}
		messages, _, err := input.Messages(ctx, c)
		if err != nil {
			return err
		}
		listing := report.List(mail.Assemble(messages))
		if format.value == "json" {
			return report.JSON(os.Stdout, listing)
		}
		_, err = fmt.Print(listing.Text())
		return err
	})
	return cmd
}
