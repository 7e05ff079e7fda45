// Package bot turns a configuration into the parts that its sub-packages provide: the reviewer, the
// voice of replies, and the clients for mail.
package bot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"kvet/bot/check"
	"kvet/bot/compare"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/report"
	"kvet/bot/targets"
	"kvet/config"
	"kvet/mail"
)

// version is set by the linker in release builds.
var version string

// Version is kvet's version.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "devel")
	}
	return cmp.Or(version, "devel")
}

// CacheDir returns the directory for checkouts and objects.
func CacheDir(c *config.Config) (string, error) {
	if c.Build.Cache != "" {
		return filepath.Abs(c.Build.Cache)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a cache directory with --cache", err)
	}
	return filepath.Join(dir, "kvet"), nil
}

// OpenTree opens a user's repository.
func OpenTree(ctx context.Context, c *config.Config, dir string) (*git.Repo, error) {
	r, err := git.Open(dir)
	if err != nil {
		return nil, err
	}
	if cache, err := CacheDir(c); err == nil { // without a cache, a build will say so
		return r, r.CompleteInto(ctx, filepath.Join(cache, "fetched"))
	}
	return r, nil
}

// A NoSandboxError refuses to build other people's code where no sandbox works.
type NoSandboxError struct{ Cause error }

func (e *NoSandboxError) Error() string {
	return e.Cause.Error() + "\nA patch can run any code while it is built, so kvet builds mail only in the sandbox"
}

// NewReviewer sets up reviews. If no sandbox works, it fails unless the code to be built is the
// user's own or the configuration allows that.
func NewReviewer(ctx context.Context, c *config.Config, ownCode bool) (check.Reviewer, error) {
	cache, err := CacheDir(c)
	if err != nil {
		return check.Reviewer{}, err
	}
	further, err := targets.ParseTargets(c.Build.Targets)
	if err != nil {
		return check.Reviewer{}, err
	}
	limits := sandbox.DefaultLimits
	limits.Time = c.Build.Timeout.Duration
	limits.Memory = c.Build.Memory.Bytes
	box, err := sandbox.New(ctx, limits)
	if err != nil && !ownCode && !c.Build.Unconfined {
		return check.Reviewer{}, &NoSandboxError{Cause: err}
	}
	if err != nil {
		box = sandbox.Unconfined(limits)
	}
	options := compare.Options{Build: kbuild.Options{Cache: cache, CacheSize: c.Build.CacheSize.Bytes, Box: box, Jobs: c.Build.Jobs}, Tables: c.Build.Tables}
	settings := targets.Settings{Options: options, Targets: ownTargets(c), Further: further, Budget: c.Build.Budget, SearchTime: c.Build.SearchTime.Duration}
	settings.Quick = c.Build.Quick
	settings.Checks, err = targets.ParseChecks(c.Build.Checks)
	return check.Reviewer{Settings: settings}, err
}

// ownTargets returns one for each profile, which takes from [build] what it leaves out, or else that of [build].
func ownTargets(c *config.Config) []kbuild.Target {
	plain := kbuild.Target{Arch: kbuild.DefaultArch, Kconfig: c.Build.Kconfig, Make: c.Build.Make}
	if len(c.Profiles) == 0 {
		return []kbuild.Target{plain}
	}
	var all []kbuild.Target
	for _, p := range c.Profiles {
		target := plain
		target.Name = p.Name
		target.Make = slices.Concat(plain.Make, p.Make)
		if p.Kconfig != nil {
			target.Kconfig = p.Kconfig
		}
		all = append(all, target)
	}
	return all
}

// Voice returns who the bot is in mail.
func Voice(c *config.Config) report.Voice {
	from := mail.ParseAddresses(c.Bot.From)[0] // the config has checked it
	return report.Voice{From: from, Contact: cmp.Or(c.Bot.Contact, from.Email), Archive: c.Bot.Archive}
}

// Lore returns a client for public-inbox servers.
func Lore(c *config.Config) *mail.Lore {
	lore := mail.NewLore(Version(), c.Bot.Contact)
	lore.Timeout = c.NetworkTimeout.Duration
	return lore
}
