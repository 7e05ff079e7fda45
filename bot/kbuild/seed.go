package kbuild

import (
	"context"
	_ "embed"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kvet/bot/kbuild/sandbox"
)

// Little of make prepare depends on the configuration or on a patch, so each run starts from an earlier one's output.

// kconfigHeader has Kconfig keep the toolchain's answers in the directory "answers".
//
//go:embed kconfig.h.in
var kconfigHeader string

// A seed is that output. For a patched tree it is the base's, and for the base it is a part of another target's.
type seed struct {
	mounts []sandbox.Input
	// Having run the patch's code, the build cannot be believed about its inputs, so it inherits these.
	inputs []string
	// configured means that the patch changes nothing that the .config depends on.
	configured bool
	kconfigLog string
	// fresh is the time that its files get. The checkout may have been written long after the base was prepared.
	fresh time.Time
	// kconfigHeader is empty if the patch changes a program, such as Kconfig or a script that it asks.
	kconfigHeader string
}

// randstructHash is written by the recipe for scripts/basic/randstruct.seed, and has no rule of its own.
const randstructHash = "include/generated/randstruct_hash.h"

// hostPrograms returns those that another target has built from the same base, such as Kconfig and modpost. They are
// most of the cost of a small configuration. make still builds any whose command differs.
func (b *Builder) hostPrograms() []sandbox.Input {
	if !b.Box.Confined() {
		return nil
	}
	donor, hasSameTools := b.donor()
	if donor == "" {
		return nil
	}
	parts := []string{"scripts", randstructHash, b.Target.Arch.Dir + "/tools"}
	if hasSameTools {
		parts = append(parts, "answers", b.Target.Arch.Dir+"/include/generated/uapi") // which no configuration changes
	}
	var inputs []sandbox.Input
	for _, part := range parts {
		host := filepath.Join(donor, part)
		if _, err := os.Stat(host); err == nil {
			inputs = append(inputs, sandbox.Input{Name: "programs/" + part, Host: host})
		}
	}
	return inputs
}

// donor returns the output of the target that is likest this one, or "".
func (b *Builder) donor() (output string, hasSameTools bool) {
	if relative := b.latestOfFamily(); relative != "" {
		return filepath.Join(relative, "obj"), true
	}
	if b.first == nil {
		return "", false
	}
	k := b.likestPrepared()
	if k == nil {
		return "", false
	}
	return k.output(), b.hasToolsOf(k.builder)
}

// family is equal for the targets that differ only in some settings, as small configurations do.
func (b *Builder) family() string {
	return filepath.Base(b.keyDir("prepared", b.kconfig.target, b.prepareScript(), kconfigHeader))
}

// latestOfFamily returns the entry of the cache that one of those has last used for the same base, or "".
func (b *Builder) latestOfFamily() (dir string) {
	proofs, _ := fs.Glob(os.DirFS(b.Cache), path.Join("prepared/*/*", proofsName, b.base.Hash.String())) // the pattern is sound
	family := b.family()
	var latest time.Time
	for _, name := range proofs {
		proof := filepath.Join(b.Cache, name)
		text, _ := os.ReadFile(proof)
		if info, err := os.Stat(proof); err == nil && string(text) == family && info.ModTime().After(latest) {
			dir, latest = filepath.Dir(filepath.Dir(proof)), info.ModTime()
		}
	}
	if dir == "" || !intact(dir) {
		return ""
	}
	return dir
}

// hasToolsOf reports whether two targets differ at most in their configurations.
func (b *Builder) hasToolsOf(other *Builder) bool {
	return b.Target.Arch == other.Target.Arch && b.toolchain.identity == other.toolchain.identity
}

// likestPrepared returns the base kernel of the latest target with the same tools, or else the same compiler, as LLVM=1
// also chooses the host's. Failing that, it is the first target's, or nil.
func (b *Builder) likestPrepared() *Kernel {
	b.mu.Lock()
	defer b.mu.Unlock()
	hasCompilerOf := func(other *Builder) bool { return other.Compiler() == b.Compiler() }
	for _, isLike := range []func(*Builder) bool{b.hasToolsOf, hasCompilerOf} {
		for _, other := range slices.Backward(append([]*Builder{b.first}, b.first.siblings...)) {
			if other.baseKernel != nil && isLike(other) {
				return other.baseKernel
			}
		}
	}
	return b.first.baseKernel
}

// seedFromBase also makes the inputs that the patch changes look newer than the seed.
func (p preparation) seedFromBase(ctx context.Context) (seed, error) {
	k := p.kernel
	b := k.builder
	if k.Tree.Hash == b.base.Hash {
		return seed{mounts: b.hostPrograms(), kconfigHeader: kconfigHeader}, b.sync(ctx, k.Tree)
	}
	base, err := b.Kernel(ctx, b.base)
	if err != nil {
		return seed{}, err
	}
	s := seed{mounts: []sandbox.Input{{Name: "seed", Host: base.output()}}, configured: true, kconfigHeader: kconfigHeader}
	s.kconfigLog, err = base.KconfigLog()
	if err != nil {
		return seed{}, err
	}
	var changed []string
	for input, was := range base.prepared.inputs {
		s.inputs = append(s.inputs, input)
		if k.cache.state(input) == was {
			continue
		}
		changed = append(changed, input)
		if !IsCode(input) && !strings.HasSuffix(input, "/") {
			s.configured = false
		}
		if slices.Contains(k.cache.programs, input) && !IsKconfig(input) {
			s.kconfigHeader = ""
		}
	}
	if err := b.sync(ctx, k.Tree); err != nil {
		return seed{}, err
	}
	s.fresh = time.Now()
	return s, b.checkout.touch(k.Tree, changed, s.fresh.Add(time.Millisecond))
}
