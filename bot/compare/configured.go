package compare

import (
	"context"
	"slices"

	"kvet/bot/kbuild"
	"kvet/rules"
)

// Where a change to Kconfig or to a Makefile is tried in a small configuration, whole libraries come and go between
// the two trees. Following all of that would compile much of the kernel. So only the sources that the configuration
// was made for raise questions.

// inquiries returns what the rules want to know.
func (c *comparison) inquiries(ctx context.Context) ([]rules.Inquiry, error) {
	all := slices.DeleteFunc(c.linkages().Ask(), func(in rules.Inquiry) bool { return !c.mayAskFor(in.Object) })
	for _, object := range c.reconfigured() {
		for _, in := range c.after.Program.Linkage.AskForProviders(object) {
			plain, err := c.locator.IsPlainlyProvided(ctx, in.Question)
			if err != nil {
				return nil, err
			}
			if !plain {
				all = append(all, in)
			}
		}
	}
	return all, nil
}

func isBuildFile(file string) bool { return kbuild.IsKconfig(file) || kbuild.IsMakefile(file) }

// mayAskFor reports whether the rules' questions on behalf of an object are followed up.
func (c *comparison) mayAskFor(object string) bool {
	u := c.unitOf(object)
	if c.Only == nil || !c.Only.Configured || u == nil || c.Before.Lookup(u.Source) != c.After.Lookup(u.Source) {
		return true
	}
	for file := range c.Only.Sources {
		if !isBuildFile(file) && slices.Contains(c.plan.ChosenFor(file), object) {
			return true
		}
	}
	return false
}

// reconfigured returns the objects that are compiled because of Kconfig or a Makefile.
func (c *comparison) reconfigured() []string {
	if c.Only == nil || !c.Only.Configured {
		return nil
	}
	var objects []string
	for file := range c.Only.Sources {
		if isBuildFile(file) {
			objects = append(objects, c.plan.ChosenFor(file)...)
		}
	}
	slices.Sort(objects)
	return slices.Compact(objects)
}

func (c *comparison) isConfiguredFor(file string) bool {
	if c.Only == nil || !c.Only.Configured {
		return false
	}
	_, has := c.Only.Sources[file]
	return has
}
