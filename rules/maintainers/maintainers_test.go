package maintainers_test

import (
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/rules/maintainers"
)

const sample = `List of maintainers
===================

	M: *Mail* patches to: FullName <address@domain>

THE PORT
M:	"Owner, The @home" <Owner@Example.org>
# A comment does not end an entry.
R:	reviewer@example.org
M:	Somebody Without An Address
L:	port@example.org (moderated for non-subscribers)
L:	linux-kernel@example.org
T:	git git://example.org/port.git
F:	arch/port
X:	arch/port/net/

BOARDS
M:	Board Owner <boards@example.org>
M:	The Owner <owner@example.org>
N:	(unclosed
N:	rock

CRYPTO
L:	crypto@example.org
F:	arch/*/crypto/

TRACING
F:	arch/*/*/*ftrace*
`

const mailmap = `# Nobody <owner@example.org> <commented@example.org>
The Owner <owner@example.org> <OLD@example.org>
The Owner <owner@example.org> Former Name <older@example.org>
Only A Name <reviewer@example.org>
`

func TestParse(t *testing.T) {
	for _, lineEnd := range []string{"\n", "\r\n"} {
		f := maintainers.Parse(strings.ReplaceAll(sample, "\n", lineEnd), "")
		lab.Equal(t, "names", f.Entries.Names(), []string{"THE PORT", "BOARDS", "CRYPTO", "TRACING"})
		lab.Equal(t, "people", f.Entries.People(), []string{"owner@example.org", "reviewer@example.org", "boards@example.org"})
		lab.Equal(t, "own lists", f.Entries.Lists(), []string{"port@example.org", "crypto@example.org"})
		lab.Equal(t, "all lists", f.Entries.AllLists(), []string{"port@example.org", "linux-kernel@example.org", "crypto@example.org"})
		lab.Equal(t, "trees", f.Named(" the port ").Trees, []string{"git git://example.org/port.git"})
		lab.Equal(t, "an unknown entry", f.Named("PORT"), nil)
	}
}

func TestCovers(t *testing.T) {
	f := maintainers.Parse(sample, "")
	for path, want := range map[string][]string{
		"arch/port/kernel/ftrace.c": {"THE PORT", "TRACING"},
		"arch/port/net/jit.c":       nil,
		"arch/portable/setup.c":     nil,
		"drivers/clk/rockchip.c":    {"BOARDS"},
	} {
		var covering maintainers.Entries
		for _, e := range f.Entries {
			if e.Covers(path) {
				covering = append(covering, e)
			}
		}
		lab.Equal(t, path, covering.Names(), want)
	}
}

func TestArchOwners(t *testing.T) {
	f := maintainers.Parse(sample, "")
	for _, c := range []struct {
		path, arch      string
		owners, keepers []string
	}{
		{"arch/port/kernel/ftrace.c", "port", []string{"THE PORT"}, nil},
		{"arch/port/crypto/aes.S", "port", []string{"THE PORT"}, []string{"CRYPTO"}},
		{"arch/port/net/jit.c", "port", nil, nil},
		{"arch/other/boot/dts/rock.dts", "other", []string{"BOARDS"}, nil},
		{"arch/other/mach-rock/smp.c", "other", []string{"BOARDS"}, nil},
		{"arch/other/kernel/rock.c", "other", nil, nil},
		{"arch/Kconfig", "", nil, nil},
		{"tools/arch/port/insn.c", "", nil, nil},
	} {
		arch, owners, keepers := f.ArchOwners(c.path)
		lab.Equal(t, "architecture of "+c.path, arch, c.arch)
		lab.Equal(t, "owners of "+c.path, owners.Names(), c.owners)
		lab.Equal(t, "keepers of "+c.path, keepers.Names(), c.keepers)
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern     maintainers.Pattern
		covers, not string
	}{
		{"drivers/net/", "drivers/net/a/b.c", "drivers/network.c"},
		{"drivers/net", "drivers/net/a/b.c", "drivers/network.c"},
		{"drivers/net/*", "drivers/net/b.c", "drivers/net/a/b.c"},
		{"lib/crc.c", "lib/crc.c_shipped", "lib/crc.cd/a.c"},
		{"lib/crc?.[ch]", "lib/crc7.h", "lib/crc16.h"},
		{"arch/*/kvm/", "arch/x86/include/kvm/a.h", "arch/x86/kvm.c"},
	} {
		lab.Equal(t, string(c.pattern)+" on "+c.covers, c.pattern.Match(c.covers), true)
		lab.Equal(t, string(c.pattern)+" on "+c.not, c.pattern.Match(c.not), false)
	}
	for _, broken := range []maintainers.Pattern{"", "lib/["} {
		lab.Equal(t, string(broken), broken.Match("lib/["), false)
	}
}

func TestAudienceGoesByMailmap(t *testing.T) {
	audience := maintainers.Parse(sample, mailmap).Audience([]string{"Old@Example.org"})
	for address, want := range map[string]bool{
		"owner@example.org":     true,
		"OLDER@example.org":     true,
		"commented@example.org": false,
		"reviewer@example.org":  false,
	} {
		lab.Equal(t, address, audience.Any([]string{"stranger@example.org", address}), want)
	}
}
