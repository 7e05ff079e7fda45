package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"kvet/bot/cli"
	"kvet/bot/report"
	"kvet/bot/service"
	"kvet/mail"
)

func statusCommand() *cobra.Command {
	var f serviceFlags
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the bot's sources, recent reviews, commands and unreadable mail",
		Example: "  kvet status --config kvet.toml -n 100",
		Args:    cobra.NoArgs,
	}
	f.add(cmd)
	format := addChoice(cmd, "format", "how to write the result", "text", "json")
	limit := cmd.Flags().IntP("limit", "n", 20, "show the newest `N` of each")
	cmd.RunE = f.with(func(ctx context.Context, s *service.Service, _ []string) error {
		status, err := s.Status(ctx, *limit)
		if err != nil {
			return err
		}
		if format.value == "json" {
			return report.JSON(os.Stdout, status)
		}
		_, err = fmt.Print(status.Text())
		return err
	})
	return cmd
}

func configCommand() *cobra.Command {
	var f serviceFlags
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Work with the bot's configuration",
		Example: "  kvet config check --config kvet.toml",
	}
	f.add(cmd)
	cmd.AddCommand(&cobra.Command{
		Use:   "check [FILE... | DIR | MESSAGE-ID | URL | -]",
		Short: "Validate the configuration, and say what would happen to a series and why",
		Example: `  kvet config check --config kvet.toml
  kvet config check --config kvet.toml series.mbox`,
		RunE: f.with(checkConfig),
	})
	return cmd
}

func checkConfig(ctx context.Context, s *service.Service, args []string) error {
	if err := s.CheckConfig(ctx); err != nil {
		return err
	}
	input := cli.Input{Args: args, Stdin: os.Stdin}
	messages, _, err := input.Messages(ctx, s.Config())
	if err != nil {
		return err
	}
	series, _ := mail.Assemble(messages)
	if len(args) > 0 && len(series) == 0 {
		return errors.New("the mail holds no patch")
	}
	text, err := s.Explain(ctx, series)
	if err != nil {
		return err
	}
	_, err = fmt.Print(report.CleanLines(text))
	return err
}
