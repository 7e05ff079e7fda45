package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"kvet/bot"
	"kvet/bot/cli"
	"kvet/bot/kbuild"
	"kvet/config"
)

func doctorCommand() *cobra.Command {
	var settings configFlags
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Say which tool or package is missing, and how to install it",
		Example: "  kvet doctor\n  kvet doctor --make LLVM=1",
		Args:    cobra.NoArgs,
		RunE:    settings.loaded(examine),
	}
	settings.addFile(cmd)
	settings.addBuild(cmd)
	return cmd
}

func examine(ctx context.Context, c *config.Config, _ []string) error {
	var packages []string
	healthy := true
	for _, e := range cli.Examine(ctx, c) {
		if e.Problem == nil {
			fmt.Println("ok     ", e.What)
			continue
		}
		if e.Optional {
			fmt.Printf("absent  %s: %v\n", e.What, e.Problem)
			continue
		}
		healthy = false
		fmt.Printf("MISSING %s: %v\n", e.What, e.Problem)
		if e.Package != "" && !slices.Contains(packages, e.Package) {
			packages = append(packages, e.Package)
		}
	}
	if packages != nil {
		fmt.Println("\nOn Debian or Ubuntu: sudo apt-get install", strings.Join(packages, " "))
	}
	if !healthy {
		return errors.New("something that a review needs is missing")
	}
	return nil
}

func cacheCommand() *cobra.Command {
	var settings configFlags
	var pruning pruneFlags
	onCache := func(work func(dir string, limit config.Size) error) func(*cobra.Command, []string) error {
		return settings.loaded(func(_ context.Context, c *config.Config, _ []string) error {
			dir, err := bot.CacheDir(c)
			if err != nil {
				return err
			}
			return work(dir, c.Build.CacheSize)
		})
	}
	cmd := &cobra.Command{
		Use:     "cache",
		Short:   "Show or prune the cache",
		Example: "  kvet cache\n  kvet cache prune --size 5GB",
		Args:    cobra.NoArgs,
		RunE:    onCache(showCache),
	}
	show := &cobra.Command{
		Use:     "show",
		Short:   "Show what the cache holds",
		Example: "  kvet cache show",
		Args:    cobra.NoArgs,
		RunE:    onCache(showCache),
	}
	prune := &cobra.Command{
		Use:     "prune",
		Short:   "Evict what was used least recently",
		Example: "  kvet cache prune --size 5GB\n  kvet cache prune --all",
		Args:    cobra.NoArgs,
		RunE:    onCache(pruning.prune),
	}
	prune.Flags().StringVar(&pruning.size, "size", "", "prune to this `size` (default: build.cache_size, 20GiB)")
	prune.Flags().BoolVar(&pruning.all, "all", false, "empty the cache")
	for _, each := range []*cobra.Command{cmd, show, prune} {
		settings.addFile(each)
		settings.addCache(each)
	}
	cmd.AddCommand(show, prune)
	return cmd
}

type pruneFlags struct {
	size string
	all  bool
}

func (f *pruneFlags) prune(dir string, limit config.Size) error {
	if f.all {
		limit.Bytes = 0
	} else if f.size != "" {
		if err := limit.UnmarshalText([]byte(f.size)); err != nil {
			return err
		}
	}
	freed, err := kbuild.Prune(dir, limit.Bytes)
	if err != nil {
		return err
	}
	fmt.Println("freed", humanize.IBytes(uint64(freed)))
	return nil
}

func showCache(dir string, limit config.Size) error {
	items, err := kbuild.CacheItems(dir)
	if err != nil {
		return err
	}
	count := map[string]int{}
	size := map[string]uint64{}
	var total uint64
	for _, item := range items {
		count[item.Kind]++
		size[item.Kind] += uint64(item.Size)
		total += uint64(item.Size)
	}
	fmt.Printf("%s holds %s of at most %s\n", dir, humanize.IBytes(total), humanize.IBytes(uint64(limit.Bytes)))
	for _, kind := range []string{"checkouts", "index", "prepared", "plans", "objects", "fetched", "tmp"} {
		if count[kind] > 0 {
			fmt.Printf("%10s  %s (%d)\n", humanize.IBytes(size[kind]), kind, count[kind])
		}
	}
	return nil
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print kvet's version", Example: "  kvet version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("kvet version", bot.Version()) },
	}
}
