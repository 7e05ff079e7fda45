package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// A b4Branch is a clone of the stub kernel, on a branch that the real b4 has made.
type b4Branch struct {
	t         *testing.T
	dir, home string
}

func newB4Branch(t *testing.T, strategy string) b4Branch {
	if testing.Short() {
		t.Skip("needs b4")
	}
	b := b4Branch{t, t.TempDir(), t.TempDir()}
	lab.Run(t, "", "git", "clone", "-q", lab.Stub(t).Dir, b.dir)
	b.run("git", "config", "user.name", "Patch Author")
	b.run("git", "config", "user.email", "author@example.org")
	b.run("git", "config", "b4.prep-cover-strategy", strategy)
	b.b4("prep", "--new", "topic")
	return b
}

func (b b4Branch) run(argv ...string) string {
	b.t.Helper()
	cmd := lab.Command(b.dir, argv...)
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+b.home, "XDG_DATA_HOME="+b.home, "KVET_LAB="+lab.Dir(b.t, ""))
	o := lab.Finish(b.t, cmd)
	return o.Stdout + o.Stderr
}

func (b b4Branch) b4(args ...string) string {
	b.t.Helper()
	return b.run(append([]string{lab.Project("testdata/b4.sh"), "--offline-mode", "--no-interactive"}, args...)...)
}

func (b b4Branch) commit(title string, edit lab.Edit) {
	name := filepath.Join(b.dir, edit.File)
	old, _ := os.ReadFile(name) // it may be new
	lab.Write(b.t, name, edit.Apply(string(old)))
	b.run("git", "add", name)
	b.run("git", "commit", "-q", "-s", "-m", title, "-m", "This is why.")
}

// coverTo adds a recipient to the cover letter, through b4.
func (b b4Branch) coverTo(address string) {
	editor := lab.Write(b.t, b.home+"/editor", "#!/bin/sh\nprintf '\\n\\nTo: "+address+"\\n' >>\"$1\"\n")
	lab.Must(b.t, os.Chmod(editor, 0o755))
	b.run("git", "config", "core.editor", editor)
	b.b4("prep", "--edit-cover")
}

func TestB4PrepCheck(t *testing.T) {
	t.Parallel()
	b := newB4Branch(t, "commit")
	for _, name := range []string{"checkpatch.pl", "spelling.txt", "const_structs.checkpatch"} {
		lab.Must(t, os.Symlink(filepath.Join(lab.Kernel(t), "scripts", name), filepath.Join(b.dir, "scripts", name)))
	}
	lab.Write(t, b.dir+"/.checkpatch.conf", "--no-tree\n")
	documented := regexp.MustCompile(`(?m)^ +git config .*b4\.prep-perpatch-check-cmd .*`)
	for _, line := range documented.FindAllString(lab.Read(t, lab.Project("docs/checking.md")), -1) {
		lab.Run(t, b.dir, "sh", "-c", line)
	}
	b.commit("Clean", lab.Append("kernel/math.c", "#define SPARE 1\n"))
	b.commit("Untidy", lab.Append("kernel/math.c", "#define OTHER 1 \n"))
	b.commit("Faulty", lab.Replace("arch/x86/entry.S", `^\tRET$`, "\tret"))
	b.commit("Foreign", lab.Create("arch/vax/setup.c", "int more;\n"))
	// Without a terminal too, b4 tells the three outcomes apart by colour.
	output := strings.NewReplacer("\x1b[32m●\x1b[0m", "pass", "\x1b[31m●\x1b[0m", "warn", "\x1b[31;5m●\x1b[0m", "fail").Replace(b.b4("prep", "--check"))
	for _, want := range []string{
		`pass \w+: Clean\n`,
		`fail \w+: Untidy\n  fail checkpatch.pl: kernel/math.c:7: ERROR: trailing whitespace\n  pass kvet: passed all checks\n`,
		`fail \w+: Faulty\n  pass checkpatch.pl: passed all checks\n  fail kvet: arch/x86/entry.S:\d+: ERROR: missing int3 after ret \[sls\]\n`,
		`warn \w+: Foreign\n(  warn checkpatch.pl: .*\n)+  warn kvet: arch/vax/setup.c: WARNING: not checked: `,
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("no %s in:\n%s", want, output)
		}
	}
}

func TestB4CoverStrategies(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{"commit", "tip-commit", "branch-description"} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			b := newB4Branch(t, strategy)
			b.coverTo("list@example.org")
			b.commit("One", lab.Append("arch/x86/README", "One.\n"))
			b.commit("Two", lab.Append("arch/x86/README", "Two.\n"))
			verdicts := func() {
				t.Helper()
				lab.Contains(t, b.run("kvet", "check"), "the start of this b4 series", "patch 2/2: Two", "2 errors in 2 patches")
			}
			verdicts()
			if strategy == "tip-commit" {
				// The cover was made first. Its place is on top.
				b.run("sh", "-c", "set -- $(git rev-list master..) && git reset -q --hard master && git cherry-pick --allow-empty $2 $1 $3")
				verdicts()
				lab.Contains(t, b.run("kvet", "check", "master.."), "2 errors in 2 patches")
				b.run("git", "config", "b4.prep-perpatch-check-cmd", "kvet check --format b4 -")
				lab.Equal(t, "patches that lack an owner", strings.Count(b.b4("prep", "--check"), "ERROR: arch/x86 is changed"), 2)
			}
			b.run("git", "config", "b4.send-series-cc", "Owner <arch-owner@example.org>")
			lab.Contains(t, b.run("kvet", "check"), "no findings in 2 patches")
		})
	}
}
