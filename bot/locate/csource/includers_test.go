package csource

import (
	"testing"

	"kvet/bot/lab"
)

func TestReachFollowsIncludeFlags(t *testing.T) {
	s := searchIn(t,
		lab.Create("drivers/net/card/regs.h", "#define REG 1\n"),
		lab.Create("drivers/net/card/card.h", "#include \"regs.h\"\n"),
		lab.Create("drivers/net/card/main.c", "#include \"card.h\"\n"),
		lab.Create("drivers/net/card/sub/up.c", "#include \"../regs.h\"\n"),
		lab.Create("drivers/scsi/store/direct.c", "#include \"regs.h\"\n"),
		lab.Create("drivers/scsi/store/store.h", "#include \"card.h\"\n"),
		lab.Create("drivers/scsi/store/indirect.c", "#include \"store.h\"\n"),
		lab.Create("drivers/own/regs.h", "#define OWN 1\n"),
		lab.Create("drivers/own/namesake.c", "#include \"regs.h\"\n"),
		lab.Create("drivers/own/sub/below.c", "#include \"../regs.h\"\n"),
		lab.Create("drivers/own/sub/twice.c", "#include \"../regs.h\"\n#include <regs.h>\n"),
		lab.Create("drivers/own/sub/higher.c", "#include \"../../regs.h\"\n"),
		lab.Create("drivers/both/both.c", "#include \"regs.h\"\n#include \"../net/card/card.h\"\n"))
	r := s.Includes.ReachOf("drivers/net/card/regs.h")
	lab.Equal(t, "partial", r.Partial, false)
	for source, needsFlag := range map[string]bool{
		"drivers/net/card/main.c": false, "drivers/net/card/sub/up.c": false, "drivers/both/both.c": false,
		"drivers/scsi/store/direct.c": true, "drivers/scsi/store/indirect.c": true, "drivers/own/sub/twice.c": true,
		"drivers/own/sub/higher.c": true,
	} {
		lab.Equal(t, source+" is in reach", s.Includes.Sees(source, r), true)
		lab.Equal(t, source+" needs a flag", r.NeedsFlag(source), needsFlag)
		lab.Equal(t, source+" with the flag", r.Admits(source, []string{"include", "drivers/net/card"}), true)
		lab.Equal(t, source+" with another", r.Admits(source, []string{"drivers/own"}), !needsFlag)
	}
	lab.Equal(t, "a namesake's includer is in reach", s.Includes.Sees("drivers/own/namesake.c", r), false)
	lab.Equal(t, "one below that is in reach", s.Includes.Sees("drivers/own/sub/below.c", r), false)
}

func TestAForcedHeaderNeedsNoFlag(t *testing.T) {
	s := searchIn(t,
		lab.Create("include/linux/everywhere.h", "#define LIMIT 1\n"),
		lab.Create("Makefile", "FLAGS += -include $(srctree)/include/linux/everywhere.h\n"),
		lab.Create("kernel/bare.c", "#include \"everywhere.h\"\n"))
	r := s.Includes.ReachOf("include/linux/everywhere.h")
	lab.Equal(t, "partial", r.Partial, true)
	lab.Equal(t, "admitted", r.Admits("kernel/bare.c", nil), true)
}
