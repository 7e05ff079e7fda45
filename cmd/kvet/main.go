// Command kvet reviews Linux kernel patches by the machine code that they produce.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"kvet/bot"
	"kvet/bot/report"
)

// errFound ends a command that did its work and found errors.
var errFound = errors.New("errors were found")

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait
	switch err := rootCommand().ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errFound):
		return 1
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "kvet: interrupted")
	default:
		fmt.Fprintln(os.Stderr, "kvet:", report.CleanLines(err.Error()))
	}
	return 2
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kvet",
		Short: "go vet for Linux kernel patches",
		Long: `kvet applies kernel patches, compiles the few objects that they can affect, and
says what the compiler, objtool, ld and modpost would say of the whole kernel.

Exit status: 0 no errors, 1 errors found, 2 the review could not be done.`,
		Example:       "  kvet check\n  kvet check -C ~/linux series.mbox\n  kvet explain endbr",
		Version:       bot.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(
		checkCommand(), ccCommand(), hookCommand(), scanCommand(), objectsCommand(), tailcallsCommand(), seriesCommand(), explainCommand(),
		serveCommand(), workerCommand(), outboxCommand(), statusCommand(), configCommand(), backupCommand(), restoreCommand(),
		doctorCommand(), warmCommand(), cacheCommand(), versionCommand(), manCommand(),
	)
	return root
}
