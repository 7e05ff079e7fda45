//go:build measure

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"kvet/bot/cli/objects"
	"kvet/bot/lab"
	"kvet/bot/service/store"
	"kvet/objcheck"
)

// setting returns an environment variable, or a default.
func setting(name, otherwise string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return otherwise
}

func TestFaultCampaign(t *testing.T) {
	seed, _ := strconv.ParseUint(setting("SEED", "1"), 10, 64)
	faultCampaign(t, seed, 200)
}

// TestWholeKernels builds unmodified kernels, or reuses earlier builds, and wants no finding in them.
func TestWholeKernels(t *testing.T) {
	t.Setenv("PATH", "/usr/lib/llvm-19/bin:"+os.Getenv("PATH"))
	plain := lab.Write(t, t.TempDir()+"/fragment", "CONFIG_"+strings.Join(strings.Fields("KASAN KCSAN KMSAN UBSAN KCOV GCOV_KERNEL GCC_PLUGINS WERROR"), "=n\nCONFIG_")+"=n\n")
	fmt.Println("| Kernel | Build | Objects | Instructions | Findings | Boundaries unlike objdump's |\n|---|---|--:|--:|--:|--:|")
	for _, version := range []string{"6.1", "6.12"} {
		source := lab.Run(t, "", lab.Project("testdata/kernel.sh"), version)
		for _, name := range []string{"defconfig-gcc", "allmodconfig-gcc", "allmodconfig-clang"} {
			out := lab.Dir(t, name+"-"+version)
			flags, target, checked := []string{"make", "-s", jobs, "O=" + out, "KCONFIG_ALLCONFIG=" + plain}, "arch/x86/", out+"/"
			switch name {
			case "allmodconfig-clang":
				flags = append(flags, "LLVM=1")
			case "defconfig-gcc":
				target, checked = "vmlinux_o", out+"/vmlinux.o"
			}
			if _, err := os.Stat(out + "/arch/x86/built-in.a"); err != nil {
				if target == "vmlinux_o" {
					defconfig(t, source, out)
				} else {
					lab.Run(t, source, append(flags, "allmodconfig")...)
				}
				lab.Run(t, source, append(flags, target)...)
			}
			build, err := objects.Load([]string{checked})
			lab.Must(t, err)
			report, err := objects.Check{}.Run(build)
			lab.Must(t, err)
			count, unlike := compareBoundaries(t, build.Program.Objects)
			fmt.Printf("| %s | %s | %d | %d | %d | %d |\n", version, name, report.Objects, count, len(report.Findings), unlike)
			lab.Equal(t, name+" "+version, fmt.Sprint(report.Mitigations, len(report.Findings), unlike), "[ibt sls rethunk retpoline] 0 0")
			for _, o := range build.Program.Objects {
				lab.Equal(t, "undecoded in "+o.Name, o.Gaps, nil)
			}
		}
	}
}

// compareBoundaries has objdump sweep all the code in one go, with nops between the sections.
func compareBoundaries(t *testing.T, objects []*objcheck.Object) (count, unlike int) {
	var code []byte
	var ours []bool
	for _, o := range objects {
		for _, s := range o.Sections {
			if !s.Code {
				continue
			}
			data := slices.Clone(s.Data)
			for at := range data {
				starts := objcheck.Addr{Section: s, Offset: at}.Kind() != 0
				// objdump 2.40 does not know lkgs, joins fwait to the next instruction, and has no far jump in 64-bit code.
				if starts && strings.HasPrefix(string(data[at:min(len(data), at+3)]), "\xf2\x0f\x00") && data[at+3]>>3&7 == 6 {
					data[at+3] &^= 0x38
				} else if starts && data[at] == 0x9b {
					data[at] = 0x90
				} else if starts && data[at] == 0xea {
					copy(data[at:], "\x0f\x1f\x80")
				}
				if ours = append(ours, starts); starts {
					count++
				}
			}
			code = append(append(code, data...), strings.Repeat("\x90", 16)...)
			ours = append(ours, slices.Repeat([]bool{true}, 16)...)
		}
	}
	theirs := make([]bool, len(code))
	lab.Objdump(t, code, func(offset int, _ string) { theirs[offset] = true })
	for at := range code {
		if ours[at] != theirs[at] {
			if unlike++; unlike < 5 {
				t.Logf("objdump %v, kvet %v at the ninth byte of %x", theirs[at], ours[at], code[max(0, at-8):at+8])
			}
		}
	}
	return count, unlike
}

func fastImport(t *testing.T, dir, script string) {
	cmd := lab.Command(dir, "git", "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(script)
	lab.Output(t, cmd)
}

func data(text string) string { return fmt.Sprintf("data %d\n%s\n", len(text), text) }

// TestLoad has serve take mail in from a real public-inbox: series of a cover and four patches, each
// with five answers, twenty series interleaved at a time.
func TestLoad(t *testing.T) {
	fmt.Println("| Messages | Series | Time | Peak memory |\n|--:|--:|--:|--:|")
	for _, total := range []int{10_000, 100_000} {
		archive := lab.NewArchive(t)
		var script strings.Builder
		for n := range total {
			series, part := n/200*20+n%20, n/20%10
			subject, parent, body := fmt.Sprintf("[PATCH %d/4] change %d", part, series), fmt.Sprintf("In-Reply-To: <%d.0@example.org>\n", series), ""
			switch {
			case part == 0:
				parent = ""
			case part > 4:
				subject = "Re: " + subject
			default:
				body = fmt.Sprintf("--- a/drivers/%d.c\n+++ b/drivers/%[1]d.c\n@@ -0,0 +1,60 @@\n", series) + strings.Repeat(fmt.Sprintf("+\tsome_code(%d);\n", n), 60)
			}
			fmt.Fprintf(&script, "commit refs/heads/master\ncommitter A <a@example.org> %d +0000\ndata 0\nM 100644 inline m\n%s", 1e9+n, data(fmt.Sprintf(
				"From: dev%d@example.org\nSubject: %s\nMessage-ID: <%d.%d@example.org>\n%s\n%s\n%s", series%500, subject, series, part, parent, strings.Repeat("Some prose.\n", 200), body)))
		}
		fastImport(t, archive.Epoch(0), script.String())
		script.Reset()
		settings := lab.Config(t, t.TempDir(), lab.Kernel(t), "", archive.Settings(), "[[subsystem]]\nentry = 'X86 ARCHITECTURE (32-BIT AND 64-BIT)'")
		c := measure(t, lab.Command("", "kvet", "serve", "--once", "--config", settings))
		lab.Equal(t, "complete series", status(t, settings).States[store.Skipped], total/10)
		fmt.Printf("| %d | %d | %.0f s | %d MB |\n", total, total/10, c.seconds, c.megabytes)
	}
}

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

// TestImage builds the Dockerfile with buildah on a debootstrap root, and runs a check inside.
func TestImage(t *testing.T) {
	dir, root := t.TempDir(), lab.Dir(t, "debootstrap")
	if _, err := os.Stat(root + "/etc/os-release"); err != nil {
		lab.Run(t, "", "debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root)
	}
	buildah := func(args ...string) string {
		return lab.Run(t, lab.Project("."), append([]string{"env", "BUILDAH_ISOLATION=chroot", "BUILDAH_FORMAT=docker", "buildah", "--root", dir, "--runroot", dir + "/run", "--storage-driver", "vfs"}, args...)...)
	}
	base := buildah("from", "scratch")
	buildah("add", "-q", base, root, "/")
	buildah("config", "--env", "PATH=/usr/local/go/bin:/usr/sbin:/usr/bin", base)
	buildah("commit", "-q", "--rm", base, "base")
	// The host's Go and its caches stand in for the golang image.
	lab.Run(t, lab.Project("."), "go", "mod", "download")
	goEnv := func(name string) string { return lab.Run(t, "", "go", "env", name) }
	buildah("bud", "--build-arg", "GO_IMAGE=localhost/base", "--build-arg", "BASE_IMAGE=localhost/base", "-v", goEnv("GOROOT")+":/usr/local/go:ro",
		"-v", goEnv("GOMODCACHE")+":/root/go/pkg/mod", "-v", goEnv("GOCACHE")+":/root/.cache/go-build", "-t", "kvet", ".")
	lab.Contains(t, buildah("inspect", "--type", "image", "kvet"), `"User": "10001"`, "healthz", "/var/lib/kvet")
	r := lab.OpenDir(t)
	lab.Run(t, "", "git", "clone", "-q", "--bare", "--no-hardlinks", lab.Kernel(t), r+"/linux.git")
	kernel := addProbes(lab.Open(t, r+"/linux.git"))
	container := buildah("from", "kvet")
	text := buildah("run", "-v", r+"/linux.git:/linux:ro", container, "sh", "-c",
		"id -u; kvet doctor; kvet check -C /linux --kconfig allnoconfig master.."+kernel.Commit("master", "a", bareReturn)+" 2>&1; echo status $?")
	t.Log(text)
	lab.Contains(t, text, "10001", "missing int3 after ret", "status 1")
}
