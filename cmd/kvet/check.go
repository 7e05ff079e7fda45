package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kvet/bot"
	"kvet/bot/check"
	"kvet/bot/cli"
	"kvet/bot/report"
	"kvet/config"
	"kvet/mail"
	"kvet/rules"
)

type checkFlags struct {
	configFlags
	outputFlags
	tree   string
	input  cli.Input
	to, cc []string
	fix    *choice
	noFix  bool
	// inHook means that git send-email runs kvet, once for each patch.
	inHook bool
	// early is what has been printed while further targets were built.
	early *report.Report
}

func checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [RANGE | FILE... | DIR | MESSAGE-ID | URL | -]",
		Short: "Review your branch, a range of commits, or a series of patches",
		Long: `Review your branch, a range of commits, or a series of patches.

With no argument, it checks the commits that the current branch has beyond its upstream.`,
		Example: `  kvet check
  kvet check --worktree --fix
  kvet check --to x86@kernel.org origin/master..HEAD
  kvet check -C ~/linux outgoing/
  kvet check --format mail https://lore.kernel.org/all/20260101.1234-1-dev@example.org/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.input.Args = args
			f.input.Stdin = os.Stdin
			return f.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.input.Base, "base", "", "apply the patches to this `revision`, or check the branch against it")
	flags.BoolVar(&f.input.WorkTree, "worktree", false, "check uncommitted work too")
	flags.IntVar(&f.input.Series, "series", 0, "of several series in the mail, review number `N`")
	flags.StringArrayVar(&f.to, "to", nil, "an `address` that the patches will go to")
	flags.StringArrayVar(&f.cc, "cc", nil, "an `address` that will be copied")
	f.addAll(cmd)
	f.addArchive(cmd)
	return cmd
}

func (f *checkFlags) addAll(cmd *cobra.Command) {
	addTree(cmd, &f.tree)
	f.fix = addChoice(cmd, "fix", "apply the tested fixes to the work tree, or write them as fixup! patches", "show", "apply", "fixup")
	cmd.Flags().Lookup("fix").NoOptDefVal = "apply"
	cmd.Flags().BoolVar(&f.noFix, "no-fix", false, "do not look for fixes, which takes a rebuild")
	cmd.MarkFlagsMutuallyExclusive("fix", "no-fix")
	f.add(cmd, "text", "json", "mail", "sarif", "b4")
	f.addFile(cmd)
	f.addBuild(cmd)
}

func (f *checkFlags) run(ctx context.Context) error {
	c, err := f.load()
	if err != nil {
		return err
	}
	if err := f.check(); err != nil {
		return err
	}
	if err := f.input.Address(append(f.to, f.cc...)); err != nil {
		return err
	}
	r, err := bot.OpenTree(ctx, c, f.tree)
	if err != nil {
		return err
	}
	defer r.Close()
	change, series, err := f.input.Change(ctx, c, r)
	if err != nil {
		return err
	}
	reviewer, err := f.input.NewReviewer(ctx, c, change)
	if err != nil {
		return err
	}
	if !reviewer.Build.Box.Confined() {
		f.warn("there is no working bubblewrap, so this builds without a sandbox")
	}
	if series != nil && slices.ContainsFunc(series.Patches, func(m *mail.Message) bool { return m.Flowed }) {
		f.warn("this was sent as format=flowed, so spaces at the ends of lines may have been lost")
	}
	leftOut := f.input.LeftOut(ctx, r)
	var progress progressLine
	if f.format.value != "b4" { // which takes every line on standard error for an error
		reviewer.Progress = progress.show
	}
	reviewer.NoFixes = f.noFix || f.format.value == "b4" && f.fix.value == "show" // b4 shows no diffs
	if f.format.value == "text" {
		reviewer.Early = func(r *report.Report) {
			progress.clear()
			f.showEarly(*r)
		}
	}
	result, err := reviewer.Review(ctx, change)
	progress.clear()
	if err != nil {
		return err
	}
	result.Findings = f.selected(result.Findings)
	result.Uncommitted = leftOut()
	if f.inHook && f.format.value == "text" {
		err = f.writeInHook(c, result, change, reviewer.Build.Cache)
	} else {
		err = f.write(c, result, series)
	}
	if err != nil {
		return err
	}
	if err := f.mend(change, result); err != nil {
		return err
	}
	return f.verdict(result.Findings, result.Unchecked)
}

// showEarly prints the default target's findings. Without any, the report is better read in one piece.
func (f *checkFlags) showEarly(r report.Report) {
	r.Findings = f.selected(slices.Clone(r.Findings))
	if len(report.WithCcNotes(&r, nil).Findings) > 0 {
		f.early = &r
		fmt.Print(report.Opening(f.early, useColour()))
	}
}

// warn keeps off standard error for b4.
func (f *checkFlags) warn(text string) {
	if f.format.value == "b4" {
		fmt.Print(report.B4Warning("-", text))
		return
	}
	fmt.Fprintln(os.Stderr, "kvet:", report.Clean(text))
}

func (f *checkFlags) write(c *config.Config, result *report.Report, series *mail.Series) error {
	if len(result.Uncommitted) > 0 && f.format.value != "text" {
		f.warn(report.Uncommitted(result))
	}
	switch f.format.value {
	case "b4":
		_, err := fmt.Print(report.B4(result))
		return err
	case "json":
		return report.JSON(os.Stdout, result.Folded())
	case "sarif":
		return writeSARIF(result.Findings, result.Unchecked)
	case "mail":
		var mails [][]byte
		for _, reply := range report.Replies(result, series, rules.Error) {
			mails = append(mails, bot.Voice(c).Draft(reply, time.Now()).Bytes())
		}
		return writeMails(result, mails)
	}
	if f.early != nil {
		_, err := fmt.Print(report.TextAfter(f.early, result, useColour()))
		return err
	}
	_, err := fmt.Print(report.Text(result, useColour()))
	return err
}

func (f *checkFlags) mend(change *check.Change, result *report.Report) (err error) {
	var files []string
	done := "fixed "
	switch f.fix.value {
	case "apply":
		files, err = cli.ApplyFixes(change.Base.Tree, result)
	case "fixup":
		done = "for git am, then git rebase -i --autosquash: wrote "
		files, err = cli.WriteFixups(".", change, result)
	default:
		return nil
	}
	if len(files) == 0 {
		done = "there is no tested fix to make"
	}
	if err == nil {
		fmt.Fprintln(os.Stderr, "kvet:", report.Clean(done+strings.Join(files, ", ")))
	}
	return err
}
