package kbuild

import "context"

// Sibling returns a builder for another target that works in b's checkout, which spares a second copy of
// the source. The two take one call at a time between them. Closing b ends both, and only b is closed.
func (b *Builder) Sibling(ctx context.Context, target Target) (*Builder, error) {
	s := &Builder{Options: b.Options, Target: target, base: b.base, mu: b.mu}
	var err error
	s.kconfig, err = readKconfig(target)
	if err != nil {
		return nil, err
	}
	s.toolchain, err = findToolchain(ctx, target)
	if err != nil {
		return nil, err
	}
	if b.checkout == nil {
		b.checkout, err = claimCheckout(b.Cache, b.base)
	}
	s.checkout = b.checkout
	return s, err
}
