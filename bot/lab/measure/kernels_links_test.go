//go:build measure

package measure

import (
	"strings"
	"testing"

	"kvet/bot/cli/objects"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// checkLinks applies the rules to a build's single objects as a review would that had compiled them all, and
// wants no finding. In a whole kernel, every symbol that none of them provides must be one that the search of
// the source puts down to a linker script or a generator.
func checkLinks(t *testing.T, k kernelBuild) {
	build, err := objects.Load([]string{k.out})
	lab.Must(t, err)
	config := lab.Read(t, k.out+"/.config")
	program := rules.Program{
		Machine: kbuild.DefaultArch.Machine,
		Modpost: rules.ReadModpost([]byte(lab.Read(t, k.source+"/"+rules.ModpostSource)), []byte(config)),
		Answers: map[rules.Question][]string{},
	}
	for _, o := range build.Program.Objects {
		// What modpost writes comes after all that a review builds.
		if !strings.HasPrefix(o.Name, ".") && !strings.HasSuffix(o.Name, ".mod.o") {
			program.Add(o, build.Program.Module(o))
		}
	}
	// Against no objects at all, every symbol and every module is new.
	whole := exists(k.out + "/vmlinux")
	for _, inquiry := range (rules.Comparison{Before: &rules.Program{}, After: &program}).Ask() {
		if whole || inquiry.Symbol == "" {
			program.Answers[inquiry.Question] = nil
		}
	}
	search := searchSource(t, k.source)
	excused := map[string]bool{}
	for _, f := range program.Check() {
		byLinker, _ := search.LinkerDefines(f.Target)
		if f.Kind == "undefined reference" && (byLinker || mayBeGenerated(search, f.Target)) {
			excused[f.Target] = true
			continue
		}
		unexpected(t, f)
	}
	t.Logf("%d single objects; %d symbols are the linker's or a generator's", len(program.Objects), len(excused))
}

func mayBeGenerated(search *csource.Search, symbol string) bool {
	for _, offer := range search.Offers(symbol) {
		if offer.Defines {
			return false
		}
	}
	return search.CountsOn(symbol) || !search.Spells(symbol)
}

func searchSource(t *testing.T, source string) *csource.Search {
	r, err := git.Open(source)
	lab.Must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	head, err := r.Resolve("HEAD")
	lab.Must(t, err)
	index := csource.NewIndex(lab.Cache(t)+"/index", kbuild.DefaultArch, head.Tree, func(string, int, int) {})
	search, err := index.Search(t.Context(), head.Tree)
	lab.Must(t, err)
	return search
}
