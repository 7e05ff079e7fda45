package kconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/kbuild/sandbox"
	"kvet/bot/lab"
)

func TestMain(m *testing.M) { lab.SeededMain(m) }

func modelOf(text string) *Model {
	files := map[string]string{"Kconfig": text, "arch/toy/Kconfig": "config TOY\n\tdef_bool y\n"}
	return newModel("toy", "toy", func(name string) []statement { return parse(files[name]) })
}

func condition(t lab.T, text string) *Expr {
	statements := parse("if " + text)
	if len(statements) != 1 {
		t.Fatalf("%q is no condition", text)
	}
	return statements[0].value
}

const sample = `
cc-option = $(success,$(CC) -Werror $(1))
source "arch/$(SRCARCH)/Kconfig"
config MODULES
	bool "Modules"
config EXPERT
	bool "Expert"
	help
	  depends on NOTHING is only text here.

	    As is this.
config PRINTK
	bool "printk" if EXPERT
	default y
config BUS
	tristate "A bus"
config LIBRARY
	tristate
config HELPER
	tristate "A helper"
menu "Drivers"
	depends on BUS
config DRIVER
	tristate "A driver" # of the bus
	depends on !PRINTK || \
		TOY
	select LIBRARY if EXPERT
	imply HELPER
endmenu
config OPTIONAL_USER
	tristate "Uses the bus if it is there"
	depends on BUS if BUS
config LEDS
	tristate "Lights"
	depends on EXPERT
config BLINKER
	tristate "Has them as it has the bus"
	depends on BUS && (LEDS=y || LEDS=BUS)
config LIKE_BUS
	tristate
	default m if BUS=m
	default BUS
config SENSOR
	tristate "A sensor"
	depends on LIKE_BUS
config FAR
	bool "Has much to depend on"
	depends on SENSOR && LEDS
	select TRACING
config NEAR
	bool "Has nothing to depend on"
	select TRACING
config TRACING
	bool
config FOREIGN
	bool "Of another architecture"
	depends on ARM64
config BY_NAME
	def_bool "$(ARCH)" = "toy"
config HAS_FLAG
	def_bool $(cc-option,-fflag=(1))
if EXPERT
choice
	prompt "Size"
	default MEDIUM
config SMALL
	bool "Small"
config MEDIUM
	bool "Medium"
endchoice
endif
config LEVELS
	int
	default 2 if SMALL
	default 4
config CPUS
	int "Processors"
	range 2 512
	default 64
`

func TestRequire(t *testing.T) {
	const none = "no way"
	for _, c := range []struct{ goal, condition, want string }{
		{"allmodconfig", "DRIVER=m && LIBRARY=m && TOY && BY_NAME && HAS_FLAG && MEDIUM && LEVELS=4", ""},
		{"allmodconfig", "!PRINTK", "PRINTK=n"},
		{"allmodconfig", "DRIVER=y", "BUS=y DRIVER=y"},
		{"allmodconfig", "LIBRARY=n", "DRIVER=n"},
		{"allmodconfig", "LIBRARY=n && DRIVER", "EXPERT=n"},
		{"allmodconfig", "!MEDIUM", "SMALL=y"},
		{"allmodconfig", "LEVELS < 3", "SMALL=y"},
		{"allmodconfig", "CPUS > 100", "CPUS=101"},
		{"allmodconfig", "CPUS < 2", none},
		{"allmodconfig", "FOREIGN", none},
		{"allmodconfig", "!TOY", none},
		{"allmodconfig", "SMALL && MEDIUM", none},
		{"allnoconfig", "!PRINTK", "EXPERT=y"},
		{"allnoconfig", "LIBRARY", "BUS=y DRIVER=y EXPERT=y"},
		{"allnoconfig", "DRIVER && BUS=n", none},
		{"allnoconfig", "DRIVER=y && BUS=m", none},
		{"allnoconfig", "OPTIONAL_USER=y && BUS=n", "OPTIONAL_USER=y"},
		{"allnoconfig", "OPTIONAL_USER=y && BUS=m", none},
		{"allnoconfig", "DRIVER=y && HELPER=m", "BUS=y DRIVER=y HELPER=m MODULES=y"},
		{"allnoconfig", "BLINKER", "BLINKER=y BUS=y EXPERT=y LEDS=y"},
		{"allnoconfig", "SENSOR=y", "BUS=y SENSOR=y"},
		{"allnoconfig", "TRACING", "NEAR=y"},
		{"olddefconfig", "DRIVER && HELPER", "BUS=y DRIVER=y"},
	} {
		for _, text := range []string{sample, strings.ReplaceAll(sample, "\n", "\r\n")} {
			config := modelOf(text).Configure(Start{Goal: c.goal})
			got := none
			if config.Require(condition(t, c.condition), 10) {
				got = strings.ReplaceAll(strings.Join(config.Settings(), " "), "CONFIG_", "")
			}
			lab.Equal(t, c.goal+" with "+c.condition, got, c.want)
		}
	}
}

func TestWhatWasRequiredStays(t *testing.T) {
	config := modelOf(sample).Configure(Start{Goal: "allmodconfig"})
	lab.Equal(t, "the driver", config.Require(Enabled("DRIVER"), 0), true)
	lab.Equal(t, "no bus", config.Clone().Require(Is("BUS", N), 10), false)
	lab.Equal(t, "too many settings", config.Require(Is("DRIVER", Y), 1), false)
	lab.Equal(t, "settings", len(config.Settings()), 0)
}

func TestProbed(t *testing.T) {
	m := modelOf(sample)
	lab.Equal(t, "a compiler with the flag", m.Probed(Values{"HAS_FLAG": "y", "BY_NAME": "y"}), Values{})
	probed := m.Probed(ReadValues("CONFIG_BY_NAME=y\n# CONFIG_BUS is not set\n"))
	lab.Equal(t, "one without", probed, Values{"HAS_FLAG": "n"})
	lab.Equal(t, "settings for it", m.Configure(Start{Fixed: probed}).Require(Symbol("HAS_FLAG"), 10), false)
}

func TestEntries(t *testing.T) {
	lab.Equal(t, "entries", Entries([]byte("config A\n\tbool\n\thelp\n\t  config B\n\nif A\nmenuconfig C\n")), []Entry{{1, "A"}, {6, ""}, {7, "C"}})
}

func TestHugeFilesEndSoon(t *testing.T) {
	const count = 30000
	text := "config A\n\tdef_bool y\n" + strings.Repeat("if A\n", count) + "if B\n" + strings.Repeat("config C\n\tbool \"c\"\n", count)
	config := modelOf(text).Configure(Start{})
	lab.Equal(t, "met", config.Require(Symbol("C"), 10), false)
	lab.Equal(t, "gave up", config.exhausted(), true)
}

// expressions draws those of the first few symbols.
func expressions(symbols int) *rapid.Generator[*Expr] {
	name := func(t *rapid.T) string {
		return fmt.Sprint("S", rapid.IntRange(0, max(symbols, 1)-1).Draw(t, "symbol"))
	}
	var draw func(t *rapid.T, depth int) *Expr
	draw = func(t *rapid.T, depth int) *Expr {
		switch rapid.IntRange(0, min(5, 1+4*depth)).Draw(t, "form") {
		case 1:
			return Is(name(t), Tristate(rapid.IntRange(0, 2).Draw(t, "value")))
		case 2:
			return Not(draw(t, depth-1))
		case 3:
			return And(draw(t, depth-1), draw(t, depth-1))
		case 4:
			return Or(draw(t, depth-1), draw(t, depth-1))
		}
		return Symbol(name(t))
	}
	return rapid.Custom(func(t *rapid.T) *Expr { return draw(t, 2) })
}

const randomSymbols = 7

// randomFile has no cycles: a symbol depends on earlier ones and selects later ones.
func randomFile(t *rapid.T) string {
	text := "config MODULES\n\tbool \"modules\"\nconfig S0\n\ttristate \"first\"\n"
	for n := 1; n < randomSymbols; n++ {
		text += fmt.Sprintf("config S%d\n\t%s\n", n, rapid.SampledFrom([]string{"bool", "tristate"}).Draw(t, "type"))
		for _, option := range []string{`prompt "p" if`, "depends on", "default", "default y if"} {
			if rapid.Bool().Draw(t, option) {
				text += fmt.Sprintf("\t%s %s\n", option, expressions(n).Draw(t, "operand"))
			}
		}
		if other := rapid.IntRange(n+1, 2*randomSymbols).Draw(t, "selected"); other < randomSymbols {
			text += fmt.Sprintf("\t%s S%d\n", rapid.SampledFrom([]string{"select", "imply"}).Draw(t, "keyword"), other)
		}
	}
	return text
}

func randomStart(t *rapid.T) Start {
	start := Start{Goal: rapid.SampledFrom([]string{"allmodconfig", "allnoconfig", "olddefconfig"}).Draw(t, "goal"), Answers: Values{}}
	for _, n := range rapid.SliceOfN(rapid.IntRange(0, randomSymbols-1), 0, 4).Draw(t, "answered") {
		start.Answers[fmt.Sprint("S", n)] = rapid.SampledFrom([]string{"n", "m", "y"}).Draw(t, "answer")
	}
	return start
}

func TestExpressionsReadBackAndStayInBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := modelOf(randomFile(t)).Configure(randomStart(t))
		e := expressions(randomSymbols).Draw(t, "expression")
		value := config.evaluate(e)
		if again := config.evaluate(condition(t, e.String())); again != value {
			t.Fatalf("%s is %s, and %s once it is read back", e, value, again)
		}
		if b := config.bounds.of(e); value < b.least || value > b.most {
			t.Fatalf("%s is %s, outside of %v", e, value, b)
		}
	})
}

func TestSettingsMeetWhatWasRequired(t *testing.T) {
	met := 0
	rapid.Check(t, func(t *rapid.T) {
		m, start := modelOf(randomFile(t)), randomStart(t)
		config := m.Configure(start)
		var required []*Expr
		for _, e := range rapid.SliceOfN(expressions(randomSymbols), 1, 3).Draw(t, "conditions") {
			before := config.Settings()
			if config.Require(e, 5) {
				required = append(required, e)
			} else if !slices.Equal(config.Settings(), before) {
				t.Fatalf("%s was not met, and left %s", e, config.Settings())
			}
		}
		met += len(config.Settings())
		start.Answers = start.Answers.With(ReadValues(strings.Join(config.Settings(), "\n")))
		if all := And(required...); !m.Configure(start).Holds(all) {
			t.Fatalf("%s does not hold with %s", all, config.Settings())
		}
	})
	lab.Equal(t, "some settings were made", met > 0, true)
}

func FuzzKconfig(f *testing.F) {
	f.Add(sample, "DRIVER=y && !PRINTK")
	f.Add("config A\n\tbool\n\tdefault A\n\tselect A\nendif\nsource \"Kconfig\"\nchoice\nconfig A\n\tbool \"$(", "!A")
	f.Fuzz(func(t *testing.T, text, wanted string) {
		m := modelOf(text)
		m.Probed(ReadValues(text))
		for _, s := range parse("if " + wanted) {
			if config := m.Configure(Start{Goal: "allmodconfig"}); s.value != nil && !config.Require(s.value, 10) && len(config.Settings()) > 0 {
				t.Fatalf("settings are left: %s", config.Settings())
			}
		}
	})
}

func TestModelPredictsTheKernelsKconfig(t *testing.T) {
	r, err := git.Open(lab.Kernel(t))
	lab.Must(t, err)
	defer r.Close()
	head, err := r.Resolve("HEAD")
	lab.Must(t, err)
	box, err := sandbox.New(t.Context(), sandbox.DefaultLimits)
	lab.Must(t, err)
	target := kbuild.Target{Arch: kbuild.DefaultArch}
	builder, err := kbuild.Open(t.Context(), kbuild.Options{Cache: lab.Cache(t), Box: box}, target, head.Tree)
	lab.Must(t, err)
	defer builder.Close()
	kernel, err := builder.Kernel(t.Context(), head.Tree)
	lab.Must(t, err)
	goal, settings, err := target.Recipe()
	lab.Must(t, err)

	actual := ReadValues(string(kernel.Generated(".config")))
	reader := NewReader()
	m := reader.Read(head.Tree, "x86", "x86")
	config := m.Configure(Start{Goal: goal, Answers: ReadValues(settings), Fixed: m.Probed(actual)})
	var wrong []string
	for _, s := range m.inOrder {
		// kvet turns those off in the finished .config.
		if s.kind != untyped && config.valueOf(s).text != cmp.Or(actual[s.name], s.unset()) && !strings.Contains(s.name, "WERROR") {
			wrong = append(wrong, s.name)
		}
	}
	if len(actual) < 10000 || len(wrong) > len(actual)/1000 {
		t.Errorf("of %d symbols, these are not as predicted: %s", len(actual), wrong)
	}

	least := m.Configure(Start{Goal: "allnoconfig", Answers: Values{"64BIT": "y"}, Fixed: config.start.Fixed})
	var unreached []string
	for _, s := range m.inOrder {
		if s.index%5 == 0 && s.kind != textual && config.Holds(Enabled(s.name)) && !least.Clone().Require(Enabled(s.name), 60) {
			unreached = append(unreached, s.name)
		}
	}
	if len(unreached) > 1 {
		t.Errorf("of every fifth symbol of allmodconfig, the search does not get to these from allnoconfig: %s", unreached)
	}

	near := []string{"drivers/net/ethernet/intel/e1000/e1000_main.c"}
	without := func(symbol string) bool {
		return NewReader().MayHold(head.Tree, "x86", "x86", And(Enabled("E1000"), Is(symbol, N)), near)
	}
	lab.Equal(t, "a driver without its bus, the network, or sound", []bool{without("PCI"), without("NET"), without("SND")}, []bool{false, false, true})
}

func BenchmarkRead(b *testing.B) {
	r, err := git.Open(lab.Kernel(b))
	lab.Must(b, err)
	defer r.Close()
	head, err := r.Resolve("HEAD")
	lab.Must(b, err)
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			NewReader().Read(head.Tree, "x86", "x86")
		}
	})
	b.Run("nearby", func(b *testing.B) {
		for b.Loop() {
			NewReader().MayHold(head.Tree, "x86", "x86", And(Enabled("E1000"), Is("NET", N)), []string{"drivers/net/ethernet/intel/e1000/main.c"})
		}
	})
}
