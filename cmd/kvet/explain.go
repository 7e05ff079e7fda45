package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"kvet/rules"
)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "explain [RULE]",
		Short:     "Say what a rule finds, why that matters, how to fix it and what it cannot see",
		Example:   "  kvet explain\n  kvet explain endbr",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: ruleNames(),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				for _, r := range rules.All {
					fmt.Printf("%-11s %s\n", r.Name, r.Summary)
				}
				return nil
			}
			r, err := rules.Named(args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Printf("%s: %s\n\n%s\n", r.Name, r.Summary, r.Doc)
			return err
		},
	}
}
