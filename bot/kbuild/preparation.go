package kbuild

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sourcegraph/conc/pool"
)

// A preparation fills in a new kernel: the output of make prepare, and objtool.
type preparation struct{ kernel *Kernel }

// setUp prepares the tree and builds its objtool, unless the base or the cache has them.
func (p preparation) setUp(ctx context.Context) error {
	if p.findObjtool() {
		return p.findPrepared(ctx)
	}
	if p.kernel.Tree.Hash != p.kernel.builder.base.Hash {
		// Preparing this tree may check out the base, so nothing can run beside it.
		if err := p.findPrepared(ctx); err != nil || p.findObjtool() {
			return err
		}
		return p.buildObjtool(ctx)
	}
	// Much of make prepare runs on one core.
	both := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	both.Go(p.findPrepared)
	both.Go(p.buildObjtool)
	return both.Wait()
}

// findPrepared takes the output of make prepare from the base or the cache, or else makes it.
func (p preparation) findPrepared(ctx context.Context) error {
	k := p.kernel
	b := k.builder
	if p.preparedLikeBase() {
		k.prepared = k.base.prepared
		k.symbols = k.base.symbols
		return nil
	}
	key := b.preparedKey()
	var cached bool
	k.prepared, cached = k.cache.lookup(key)
	if !cached {
		if err := p.prepare(ctx, key); err != nil {
			return err
		}
	}
	// Kernels that are prepared alike share these, which are large.
	for _, other := range b.recent {
		if other.prepared.dir == k.prepared.dir {
			k.prepared = other.prepared
			k.symbols = other.symbols
			return nil
		}
	}
	k.prepared.mapInputs()
	k.symbols = parseAutoconf(string(k.Generated(Autoconf)))
	return nil
}

// preparedLikeBase reports whether nothing has changed that preparing the base read. It looks only at what
// differs, where a lookup would go through thousands of inputs for each patch.
func (p preparation) preparedLikeBase() bool {
	k := p.kernel
	if k.base == nil {
		return false
	}
	for name := range k.differs {
		for _, input := range []string{name, name + "/"} {
			was, read := k.base.prepared.inputs[input]
			if read && k.cache.state(input) != was {
				return false
			}
		}
	}
	return true
}

func (p preparation) writeProof() error {
	proof := p.kernel.cache.proof(p.kernel.prepared)
	if err := os.MkdirAll(filepath.Dir(proof), 0o755); err != nil {
		return err
	}
	return os.WriteFile(proof, []byte(p.kernel.builder.family()), 0o644)
}
