package kbuild

import "kvet/bot/git"

// A scan goes back and forth between two trees that differ in thousands of files. Writing those again
// each time would take longer than the jobs that need them, so each tree gets a checkout of its own.

// farApart is the number of differing files from which a second checkout pays.
const farApart = 400

// turnTo makes c that one of its two copies which is nearer to the tree. It claims the second when it
// first has use for it.
func (c *checkout) turnTo(cache string, base, t git.Tree) error {
	switch {
	case c.holds == t.Hash || c.holds.IsZero():
		return nil
	case c.spare != nil && c.spare.holds == t.Hash:
	case c.distanceTo(t) < farApart:
		return nil
	case c.spare == nil:
		spare, err := claimCheckout(cache, base)
		if err != nil {
			return err
		}
		c.spare = spare
	case c.distanceTo(t) <= c.spare.distanceTo(t):
		return nil
	}
	spare := c.spare
	c.spare = nil
	*c, *spare = *spare, *c
	c.spare = spare
	return nil
}

func (c *checkout) distanceTo(t git.Tree) int {
	return len(git.Tree{Repo: t.Repo, Hash: c.holds}.Diff(t))
}

// release lets other processes use the checkout.
func (c *checkout) release() error {
	if c.spare != nil {
		if err := c.spare.release(); err != nil {
			return err
		}
	}
	return unlock(c.lock)
}
