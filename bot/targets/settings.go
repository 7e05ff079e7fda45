// Package targets decides which architectures, configurations and compilers a change calls for, and merges what
// each of them finds. Reviews and scans take their jobs from the same Schedule.
package targets

import (
	"context"
	"fmt"
	"time"

	"kvet/bot/compare"
	"kvet/bot/kbuild"
)

// Settings are those that reviews and scans share.
type Settings struct {
	compare.Options
	// Targets are the user's own, and are each built for the whole change. There must be at least one.
	Targets []kbuild.Target
	// Further says which are built after those. They derive from the first.
	Further Choice
	Checks  Checks
	// Quick leaves out the builds that are only a precaution. Those for lines that nothing else compiles stay, as
	// do those for 32-bit code and for new calls.
	Quick bool
	// Budget is the number from which the limits derive. It and SearchTime are 0 unless the user sets them.
	Budget     int
	SearchTime time.Duration
}

// CheckTools says what is wrong with the toolchains and configurations, if anything is.
func (s Settings) CheckTools(ctx context.Context) error {
	for _, target := range s.Targets {
		if err := target.Check(ctx); err != nil {
			return inTarget(target, err)
		}
	}
	for _, v := range s.Further.Named {
		if _, err := s.Targets[0].For(ctx, v); err != nil {
			return fmt.Errorf("the target %s: %w", v, err)
		}
	}
	return nil
}

func inTarget(target kbuild.Target, err error) error {
	if target.Name == "" {
		return err
	}
	return fmt.Errorf("profile %s: %w", target.Name, err)
}
