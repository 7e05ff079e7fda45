package main

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"kvet/bot/report"
	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/config"
)

func outboxCommand() *cobra.Command {
	var f serviceFlags
	cmd := &cobra.Command{
		Use:   "outbox",
		Short: "List, read, approve, retry and drop the bot's mail, or stop all of it",
		Example: `  kvet outbox --state held
  kvet outbox show 12
  kvet outbox approve 12
  kvet outbox stop`,
		Args: cobra.NoArgs,
	}
	f.add(cmd)
	states := []string{"any"}
	for _, state := range store.MailStates {
		states = append(states, string(state))
	}
	state := addChoice(cmd, "state", "list only the mail in this state", states...)
	format := addChoice(cmd, "format", "how to write the list", "text", "json")
	limit := cmd.Flags().IntP("limit", "n", 50, "list the newest `N`")
	cmd.RunE = f.with(func(ctx context.Context, s *service.Service, _ []string) error {
		mails := []*store.Mail{}
		wanted := store.MailState(state.value)
		if wanted == "any" {
			wanted = ""
		}
		if err := s.Store().Do(ctx, func(tx *store.Tx) { mails = append(mails, tx.Outbox().Newest(wanted, *limit)...) }); err != nil {
			return err
		}
		if format.value == "json" {
			return report.JSON(os.Stdout, mails)
		}
		for _, m := range mails {
			fmt.Println(report.Clean(fmt.Sprintf("%5d  %-9s  %s", m.ID, m.State, m.Subject)))
			if m.Reason != "" {
				fmt.Println(report.Clean(fmt.Sprintf("%18s%s", "", m.Reason)))
			}
		}
		return nil
	})
	cmd.AddCommand(
		f.onMails("show", "Print mail as it is or would be sent", showMail),
		f.onMails("approve", "Send held mail, or send uncertain mail again", (*service.Service).Approve),
		f.retryCommand(),
		f.onMails("drop", "Make sure that mail is not sent", (*service.Service).Drop),
		f.onConfig("stop", "Send nothing until resumed: the emergency stop", service.Stop),
		f.onConfig("resume", "Release the emergency stop", service.Resume),
	)
	return cmd
}

func showMail(s *service.Service, ctx context.Context, id int64) error {
	var m *store.Mail
	if err := s.Store().Do(ctx, func(tx *store.Tx) { m = tx.Outbox().Get(id) }); err != nil {
		return err
	}
	if m.ID == 0 {
		return fmt.Errorf("the outbox has no mail %d", id)
	}
	if m.Raw == nil {
		return fmt.Errorf("the text of mail %d has been pruned; see retention.mail", id)
	}
	_, err := os.Stdout.Write(m.Raw)
	return err
}

// A mailAction is something that the operator does to one mail.
type mailAction func(*service.Service, context.Context, int64) error

func (f *serviceFlags) onMails(name, short string, act mailAction) *cobra.Command {
	return &cobra.Command{
		Use:     name + " NUMBER...",
		Short:   short,
		Example: "  kvet outbox " + name + " 12",
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.with(act.onEach),
	}
}

func (act mailAction) onEach(ctx context.Context, s *service.Service, args []string) error {
	for _, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not the number of a mail; kvet outbox lists them", arg)
		}
		if err := act(s, ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (f *serviceFlags) retryCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "retry [NUMBER...]",
		Short:   "Send mail that the server has refused: all of it, or the mails named",
		Example: "  kvet outbox retry\n  kvet outbox retry 12",
		RunE: f.with(func(ctx context.Context, s *service.Service, args []string) error {
			if len(args) > 0 {
				return mailAction((*service.Service).Retry).onEach(ctx, s, args)
			}
			count, err := s.RetryRejected(ctx)
			if err != nil {
				return err
			}
			fmt.Println(report.Count(count, "mail"), "will be tried again")
			return nil
		}),
	}
}

// onConfig does not open the service, so that the stop works whatever state the store is in.
func (f *serviceFlags) onConfig(name, short string, act func(context.Context, *config.Config) error) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   short,
		Example: "  kvet outbox " + name + " --config kvet.toml",
		Args:    cobra.NoArgs,
		RunE: f.loaded(func(ctx context.Context, c *config.Config, _ []string) error {
			return act(ctx, c)
		}),
	}
}
