package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kvet/bot/targets"
	"kvet/config"
)

// A choice is a flag with a fixed set of values, the first of which is the default.
type choice struct {
	value   string
	allowed []string
}

func addChoice(cmd *cobra.Command, name, usage string, allowed ...string) *choice {
	c := &choice{allowed[0], allowed}
	cmd.Flags().Var(c, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	c.value = strings.ToLower(value)
	if !slices.Contains(c.allowed, c.value) {
		return fmt.Errorf("choose from %s", strings.Join(c.allowed, ", "))
	}
	return nil
}

// configFlags are the config file, and the flags that override it.
type configFlags struct {
	file     string
	archive  string
	profiles []string
	build    config.Build
}

func (f *configFlags) addFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "config", "", "read settings from this kvet.toml `file`")
}

func (f *configFlags) addArchive(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.archive, "archive", "", "the public-inbox `URL` in which to look up a Message-ID (default lore)")
}

func (f *configFlags) addCache(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.build.Cache, "cache", "", "keep checkouts and objects in this `directory` (default: kvet in the user's cache)")
}

func (f *configFlags) addBuild(cmd *cobra.Command) {
	f.addCache(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.build.Kconfig, "kconfig", nil, "a make `target`, .config or fragment; repeat to add fragments (default allmodconfig)")
	flags.StringArrayVar(&f.build.Make, "make", nil, "a `NAME=value` for make, such as LLVM=1 or CC=gcc-14")
	flags.StringSliceVar(&f.profiles, "profile", nil, "build these `profiles` of the config file; \"default\" and \"nothunks\" always exist")
	flags.IntVarP(&f.build.Jobs, "jobs", "j", 0, "compile `N` objects at a time (default: one for each core)")
	flags.IntVar(&f.build.Budget, "budget", 0, "the number `N` from which the limits on compiled objects derive (default 32)")
	flags.StringSliceVar(&f.build.Targets, "targets", nil,
		"the `list` of further targets: auto (default), none, configs, ARCH, ARCH+CONFIG_NAME=value, or -NAME to take one out")
	flags.StringSliceVar(&f.build.Checks, "checks", nil, "the `list` of checks beside the build: all (default), none, names such as sparse, or -NAME to take one out")
	_ = cmd.RegisterFlagCompletionFunc("checks", cobra.FixedCompletions(targets.AllChecks(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	flags.BoolVar(&f.build.Quick, "quick", false, "leave out the further builds that are only a precaution, such as each source's smallest configuration")
	_ = cmd.RegisterFlagCompletionFunc("targets", cobra.FixedCompletions(targets.TargetWords(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (f *configFlags) load() (c *config.Config, err error) {
	c = config.Default()
	if f.file != "" {
		c, err = config.Load(f.file)
		if err != nil {
			return nil, err
		}
	}
	override(&c.Bot.Archive, f.archive)
	override(&c.Build.Cache, f.build.Cache)
	override(&c.Build.Jobs, f.build.Jobs)
	override(&c.Build.Quick, f.build.Quick)
	override(&c.Build.Budget, f.build.Budget)
	if f.build.Kconfig != nil {
		c.Build.Kconfig = f.build.Kconfig
	}
	if f.build.Targets != nil {
		c.Build.Targets = f.build.Targets
	}
	if _, err := targets.ParseTargets(c.Build.Targets); err != nil {
		return nil, err
	}
	if f.build.Checks != nil {
		c.Build.Checks = f.build.Checks
	}
	if _, err := targets.ParseChecks(c.Build.Checks); err != nil {
		return nil, err
	}
	c.Build.Make = append(c.Build.Make, f.build.Make...)
	if f.profiles != nil || f.build.Kconfig != nil {
		if err := c.Select(f.profiles); err != nil {
			return nil, err
		}
	}
	return c, c.Validate()
}

// loaded makes a command's body out of work that needs the settings.
func (f *configFlags) loaded(work func(ctx context.Context, c *config.Config, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := f.load()
		if err != nil {
			return err
		}
		return work(cmd.Context(), c, args)
	}
}

func override[T comparable](setting *T, flag T) {
	var unset T
	if flag != unset {
		*setting = flag
	}
}

func addTree(cmd *cobra.Command, tree *string) {
	cmd.Flags().StringVarP(tree, "tree", "C", ".", "a `directory` in the kernel's git repository")
}
