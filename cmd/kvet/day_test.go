//go:build measure

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kvet/bot/lab"
)

// generateDay makes the tag "new": branches that each change their own share of real files, headers
// among them, and merge cleanly. Two of them together, and a third alone, bring a fault.
func generateDay(t *testing.T, r *lab.Repo, branches, commitsEach int) {
	random, kernel := rand.New(rand.NewPCG(1, 1)), lab.Kernel(t)
	files := slices.DeleteFunc(strings.Fields(lab.Run(t, kernel, "git", "ls-files", "*.[chS]")), func(name string) bool {
		info, err := os.Lstat(filepath.Join(kernel, name))
		return err != nil || !info.Mode().IsRegular() || info.Size() > 200_000 || strings.HasPrefix(name, "scripts/") || strings.Contains(name, "/atomic/") || strings.Contains(name, "/uapi/")
	})
	random.Shuffle(len(files), func(a, b int) { files[a], files[b] = files[b], files[a] })
	core := []string{"include/linux/sched.h", "include/linux/mm.h", "include/linux/fs.h"}
	files = append(core, slices.DeleteFunc(files, func(name string) bool { return slices.Contains(core, name) })...)
	base := r.Git("rev-parse", "master")
	faults := map[int][2]string{
		branches / 4:     {cFile, r.Git("show", "master:"+cFile) + "\nvoid (*probe_hook)(void) = probe_entry;\n"},
		branches / 2:     {"arch/x86/lib/hweight.S", lab.Read(t, kernel+"/arch/x86/lib/hweight.S") + "\nlone: ret\nnop\n"},
		branches * 3 / 4: {asmFile, strings.Replace(r.Git("show", "master:"+asmFile), "\tENDBR\n", "", 1) + "\n"},
	}
	var script strings.Builder
	when := time.Now().Unix()
	commit := func(ref, message, rest string) {
		when++
		fmt.Fprintf(&script, "commit %s\ncommitter %s %d +0000\n%s%s", ref, lab.Author, when, data(message), rest)
	}
	script.WriteString("reset refs/tags/new\nfrom " + base + "\n")
	for b := range branches {
		ref, texts := fmt.Sprint("refs/heads/tree", b), map[string]string{}
		script.WriteString("reset " + ref + "\nfrom " + base + "\n")
		for n := range commitsEach {
			name := files[b+branches*(n%(commitsEach/2))]
			if texts[name] == "" {
				texts[name] = lab.Read(t, filepath.Join(kernel, name))
			}
			texts[name] += fmt.Sprintf("\n#define DAY_%d_%d 1\n", b, n)
			if fault, ok := faults[b]; ok && n == commitsEach/2 {
				name, texts[fault[0]] = fault[0], fault[1]
			}
			commit(ref, fmt.Sprint("change ", n), "M 100644 inline "+name+"\n"+data(texts[name]))
		}
		merged := "merge " + ref + "\n"
		for name, text := range texts {
			merged += "M 100644 inline " + name + "\n" + data(text)
		}
		commit("refs/tags/new", fmt.Sprint("Merge branch 'for-next' of tree", b), merged)
	}
	fastImport(t, r.Dir, script.String())
}

func TestDay(t *testing.T) {
	fmt.Println("| Branches | Commits | Changed files | Covered | Objects | Compilations | Git work | Blame | In all | Peak memory |\n|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, branches := range []int{20, 200} {
		r := probeKernel(t)
		generateDay(t, r, branches, 50)
		c := measure(t, lab.Command(r.Dir, "kvet", "scan", "--cache", lab.Cache(t), "--budget", setting("BUDGET", "100"), "--format", "json", "--rules", "endbr,sls", "master..new"))
		report := c.report(t)
		s := report.Scan
		fmt.Printf("| %d | %d | %d | %d | %d | %d | %.1f s | %.1f s | %.0f s | %d MB |\n",
			branches, s.Commits, s.Files, s.Covered, report.Objects, report.Compiled, s.GitSeconds, s.BlameSeconds, c.seconds, c.megabytes)
		var blamed []string
		for _, f := range report.Findings {
			blamed = append(blamed, f.Rule+" "+f.Subject+" "+f.Tree+" "+f.Other.Tree)
		}
		lab.Equal(t, "blame", blamed, []string{fmt.Sprint("endbr change 25 tree", branches*3/4, " tree", branches/4), fmt.Sprint("sls change 25 tree", branches/2, " ")})
	}
}
