package main

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"kvet/bot/cli/objects"
	"kvet/bot/report"
	"kvet/config"
	"kvet/rules"
)

func objectsCommand() *cobra.Command {
	var check objects.Check
	var settings configFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "objects FILE.o... | BUILD-DIRECTORY",
		Short: "Run the object rules on objects, modules, vmlinux.o or a build directory",
		Example: `  kvet objects build/vmlinux.o
  kvet objects build/arch/x86
  kvet objects --mitigations ibt,sls trampoline.o caller.o`,
		Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().StringVar(&check.Kconfig, "kconfig", "", "the build's .config `file` (default: the nearest above the objects)")
	cmd.Flags().StringSliceVar(&check.Mitigations, "mitigations", nil, "a `list` of ibt, sls, rethunk, retpoline and bti, in place of a .config")
	output.add(cmd, "text", "json", "sarif")
	settings.addFile(cmd)
	cmd.RunE = settings.loaded(func(_ context.Context, c *config.Config, args []string) error {
		if err := output.check(); err != nil {
			return err
		}
		build, err := objects.Load(args)
		if err != nil {
			return err
		}
		check.Tables = c.Build.Tables
		r, err := check.Run(build)
		if err != nil {
			return err
		}
		r.Findings = output.selected(r.Findings)
		if err := writeObjectsReport(r, output.format.value); err != nil {
			return err
		}
		return output.verdict(r.Findings, r.Unchecked)
	})
	return cmd
}

func writeObjectsReport(r *objects.Report, format string) error {
	switch format {
	case "json":
		return report.JSON(os.Stdout, r)
	case "sarif":
		return writeSARIF(r.Findings, r.Unchecked)
	}
	mitigations := strings.Join(r.Mitigations, ", ")
	if mitigations == "" {
		mitigations = "none"
	}
	summary := fmt.Sprintf(" in %s; mitigations: %s (%s)", report.Count(r.Objects, "object"), mitigations, r.Why)
	_, err := fmt.Print(report.Findings(r.Findings, r.Unchecked, summary, useColour()))
	return err
}

func tailcallsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tailcalls FILE.o... | BUILD-DIRECTORY",
		Short:   "Count a build's tail calls, which exit hooks would have to handle",
		Example: "  kvet tailcalls build/vmlinux.o",
		Args:    cobra.MinimumNArgs(1),
	}
	format := addChoice(cmd, "format", "how to write the result", "text", "json")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		build, err := objects.Load(args)
		if err != nil {
			return err
		}
		if len(build.Program.Objects) > 0 && build.Machine != elf.EM_X86_64 {
			return errors.New("tail calls are counted only in x86-64 code")
		}
		c := rules.CountTailCalls(&build.Program)
		if format.value == "json" {
			return report.JSON(os.Stdout, c)
		}
		_, err = fmt.Printf(`%8d functions, of which %d are traced
%8d tail calls
%8d   leave traced functions, and of those
%8d     go to traced functions
%8d     go to notrace functions, so a mark would lose the exit
%8d     go through a pointer
%8d     go to functions that these objects do not define
%8d     use a short jump, which cannot be patched into a call
%8d     are conditional, which cannot either
`, c.Functions, c.Traced, c.TailCalls, c.FromTraced, c.ToTraced, c.ToNotrace, c.Indirect, c.Unresolved, c.Short, c.Conditional)
		return err
	}
	return cmd
}
