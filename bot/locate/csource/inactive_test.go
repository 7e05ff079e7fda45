package csource

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

func someSettings(macro string) (defined, known bool) {
	return macro == "ON" || macro == "MOD_MODULE", macro != "OWN"
}

func TestWithoutInactive(t *testing.T) {
	for _, c := range []struct{ src, want string }{
		{"#ifdef ON|a|#else|b|#endif|c", "#ifdef ON|a|#else|#endif|c"},
		{"#ifndef ON|a|#else|b|#endif", "#ifndef ON|#else|b|#endif"},
		{"#if IS_ENABLED(MOD)|a|#else|b|#endif", "#if IS_ENABLED(MOD)|a|#else|#endif"},
		{"#if !defined(MOD)|a|#else|b|#endif", "#if !defined(MOD)|a|#else|#endif"},
		{"#ifdef OWN|a|#elif defined(ON)|b|#else|c|#endif", "#ifdef OWN|a|#elif defined(ON)|b|#else|#endif"},
		{"#ifdef OFF|#ifdef ON|a|#endif|b|#endif|c", "#ifdef OFF|#endif|c"},
		{"#ifdef OFF /* a|b */|c|#endif", "#ifdef OFF /* a|b */|#endif"},
		{"#if defined(OFF) + defined(ON)|a|#endif", "#if defined(OFF) + defined(ON)|a|#endif"},
	} {
		got := WithoutInactive([]byte(strings.ReplaceAll(c.src, "|", "\n")), someSettings)
		lab.Equal(t, c.src, strings.ReplaceAll(string(got), "\n", "|"), c.want)
	}
}

func TestThePreprocessorMissesNothingThatIsLeftOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	test := func() string {
		return pick("", "!") + pick("defined", "IS_ENABLED") + "(" + pick("ON", "OFF", "MOD", "OWN") + ")" + pick("", "", " || defined(ON)")
	}
	var block func(depth int) string
	block = func(depth int) string {
		if depth == 0 {
			return pick("a", "b", "c") + "\n"
		}
		opening := pick("#if "+test(), "#ifdef "+pick("ON", "OFF", "OWN"), "#ifndef "+pick("ON", "OFF", "OWN"))
		parts := []string{opening + "\n" + block(depth-1), pick("", "#elif "+test()+"\n"+block(depth-1)), pick("", "#else\n"+block(depth-1))}
		return strings.Join(parts, "") + "#endif\n" + block(0)
	}
	var src strings.Builder
	for range 100 {
		src.WriteString(block(3))
	}
	shorter := string(WithoutInactive([]byte(src.String()), someSettings))
	lab.Equal(t, "a third is left out", 3*len(shorter) < 2*src.Len(), true)
	for _, own := range []string{"-DOWN", "-UOWN"} {
		preprocess := func(text string) []string {
			file := lab.Write(t, t.TempDir()+"/a.c", text)
			return strings.Fields(lab.Run(t, "", "gcc", "-E", "-P", own, "-DON", "-DMOD_MODULE", "-DIS_ENABLED(x)=(x || x##_MODULE)", file))
		}
		lab.Equal(t, "the same with "+own, slices.Equal(preprocess(shorter), preprocess(src.String())), true)
	}
}

func FuzzWithoutInactive(f *testing.F) {
	f.Add("#ifdef OFF\na\n#else\n#endif\n#endif\n#elif\n/*")
	f.Fuzz(func(t *testing.T, src string) {
		nothingKnown := func(string) (bool, bool) { return false, false }
		lab.Equal(t, "with nothing known", string(WithoutInactive([]byte(src), nothingKnown)), src)
		lab.Equal(t, "it is no longer", len(WithoutInactive([]byte(src), someSettings)) <= len(src), true)
	})
}
