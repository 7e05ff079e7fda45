package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kvet/bot"
	"kvet/bot/report"
	"kvet/bot/scan"
	"kvet/config"
)

type scanFlags struct {
	configFlags
	outputFlags
	tree string
	full bool
	time time.Duration
}

func scanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "scan OLD..NEW",
		Short: "Find what is new in a day of linux-next, and name the commit, tree and merge",
		Example: `  kvet scan -C linux-next.git next-20260318..next-20260321
  kvet scan --time 30m next-20260318..next-20260321
  kvet scan next-20260321..next-20260321    # only work off the backlog
  kvet scan --full --format mail next-20260318..next-20260321`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args[0]) },
	}
	addTree(cmd, &f.tree)
	cmd.Flags().BoolVar(&f.full, "full", false, "build every object of the configuration; an interrupted run resumes")
	cmd.Flags().DurationVar(&f.time, "time", 0, "stop compiling after about this `long`, such as 30m, and keep the rest as a backlog")
	f.add(cmd, "text", "json", "mail", "sarif")
	f.addFile(cmd)
	f.addBuild(cmd)
	cmd.Flags().Lookup("budget").Usage = "compile `N` objects for changed files, and half as many for changed headers (default: every changed source)"
	return cmd
}

func (f *scanFlags) run(ctx context.Context, span string) error {
	from, to, ok := strings.Cut(span, "..")
	if !ok {
		return fmt.Errorf("%q is not of the form OLD..NEW", span)
	}
	if f.time < 0 || f.time > 0 && f.full {
		return errors.New("--time takes a length of time above 0, and cannot go with --full")
	}
	c, err := f.load()
	if err != nil {
		return err
	}
	if err := f.check(); err != nil {
		return err
	}
	r, err := bot.OpenTree(ctx, c, f.tree)
	if err != nil {
		return err
	}
	defer r.Close()
	s := scan.Scan{Title: span, Full: f.full}
	if len(c.Watches) > 0 {
		s.Contacts = c.Watches[0].Contacts
	}
	s.Old, err = r.Resolve(cmp.Or(from, "HEAD"))
	if err != nil {
		return err
	}
	s.New, err = r.Resolve(cmp.Or(strings.TrimPrefix(to, "."), "HEAD"))
	if err != nil {
		return err
	}
	reviewer, err := bot.NewReviewer(ctx, c, false)
	if err != nil {
		return err
	}
	s.Settings = reviewer.Settings
	backlogs := scan.BacklogsIn(s.Settings)
	s.Backlog, err = backlogs.Load(s.Old)
	if err != nil {
		return err
	}
	var progress progressLine
	s.Settings.Progress = progress.show
	s.Time = cmp.Or(f.time, c.Build.ScanTime.Duration)
	s.Settings.Budget = cmp.Or(f.build.Budget, c.Build.ScanBudget)
	result, err := s.Run(ctx)
	progress.clear()
	if err != nil {
		return err
	}
	result.Findings = f.selected(result.Findings)
	result.Fixed = f.selected(result.Fixed)
	if err := f.write(c, result); err != nil {
		return err
	}
	if err := backlogs.Save(s.New, result.Scan.Backlog); err != nil {
		return err
	}
	return f.verdict(result.Findings, result.Unchecked)
}

func (f *scanFlags) write(c *config.Config, result *report.Report) error {
	switch f.format.value {
	case "json":
		return report.JSON(os.Stdout, result.Folded())
	case "sarif":
		return writeSARIF(result.Findings, result.Unchecked)
	case "mail":
		var mails [][]byte
		for _, findings := range report.ByCommit(result.Findings) {
			mails = append(mails, bot.Voice(c).Thread(result, findings, "", time.Now()).Bytes())
		}
		return writeMails(result, mails)
	}
	_, err := fmt.Print(report.ScanText(result, useColour()))
	return err
}
