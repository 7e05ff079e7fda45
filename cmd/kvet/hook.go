package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"kvet/bot/cli"
	"kvet/bot/review/report"
)

func hookCommand() *cobra.Command {
	var tree string
	cmd := &cobra.Command{Use: "hook", Short: "Make git send-email check each patch before it goes out", Example: "  kvet hook install"}
	install := &cobra.Command{
		Use:     "install [-- FLAG...]",
		Short:   "Set up git's sendemail-validate hook; one that is there keeps running",
		Example: "  kvet hook install\n  kvet hook install -- --kconfig defconfig --fail-on warning",
		RunE: func(cmd *cobra.Command, args []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			done, err := cli.InstallHook(cmd.Context(), tree, self, args)
			if err == nil {
				fmt.Println(report.Clean(done))
			}
			return err
		},
	}
	uninstall := &cobra.Command{
		Use: "uninstall", Short: "Remove the hook, and put back the one that was there", Example: "  kvet hook uninstall", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cli.UninstallHook(cmd.Context(), tree) },
	}
	addTree(install, &tree)
	addTree(uninstall, &tree)
	var f checkFlags
	run := &cobra.Command{
		Use: "run PATCH [HEADERS]", Short: "Check one patch as the hook does", Example: "  kvet hook run 0002-fix.patch", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var isPatch bool
			if f.input, isPatch, err = cli.HookInput(args); !isPatch {
				return err
			}
			if err = f.run(cmd.Context()); err != nil {
				fmt.Fprintln(os.Stderr, "kvet: to send it all the same, give git send-email --no-validate")
			}
			return err
		},
	}
	f.addAll(run)
	cmd.AddCommand(install, uninstall, run)
	return cmd
}
