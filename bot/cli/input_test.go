package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"kvet/bot/cli"
	"kvet/bot/git"
	"kvet/bot/lab"
	"kvet/config"
	"kvet/mail"
)

const (
	armFile   = "arch/arm64/kernel/ftrace.c"
	riscvFile = "arch/riscv/kernel/setup.c"
)

func open(t *testing.T, dir string) *git.Repo {
	r, err := git.Open(dir)
	lab.Must(t, err)
	t.Cleanup(func() { lab.Must(t, r.Close()) })
	return r
}

// offline returns settings whose archive is a server of the test's that has nothing.
func offline(t *testing.T) *config.Config {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	c := config.Default()
	c.Bot.Archive = server.URL + "/all"
	c.Build.Cache = t.TempDir()
	return c
}

// toySeries makes the branch "topic" with two commits, and writes them to files with a cover letter first.
func toySeries(t *testing.T) (toy *lab.Repo, files []string) {
	toy = lab.Toy(t)
	first := toy.Commit("master", "arm64: One", lab.Append(armFile, "four\n"))
	toy.Git("branch", "topic", toy.Commit(first, "riscv: Two", lab.Append(riscvFile, "four\n")))
	dir := t.TempDir()
	for n, text := range toy.Mails("master", "topic", "--cover-letter", "--to=list@example.org") {
		files = append(files, lab.Write(t, fmt.Sprintf("%s/%d.patch", dir, n), text))
	}
	return toy, files
}

func TestWhatIsMail(t *testing.T) {
	t.Chdir(t.TempDir())
	lab.Write(t, "v1..v2", "a file with the name of a range")
	for arg, want := range map[string]bool{
		"master..topic":             false,
		"master...topic":            false,
		"@{u}..":                    false,
		"master..@~1":               false,
		"main@{1}..main":            false,
		"v1..v2":                    true,
		"../absent.patch":           true,
		"2024..1@example.org":       true,
		"https://example.org/a..b/": true,
		"-":                         true,
	} {
		lab.Equal(t, arg, cli.Input{Args: []string{arg}}.IsMail(), want)
	}
	lab.Equal(t, "no argument", cli.Input{}.IsMail(), false)
}

func TestChange(t *testing.T) {
	toy, files := toySeries(t)
	r := open(t, toy.Dir)
	both := []string{"arm64: One", "riscv: Two"}
	for name, c := range map[string]struct {
		input cli.Input
		want  []string
	}{
		"a range":            {cli.Input{Args: []string{"master..topic"}}, both},
		"files in any order": {cli.Input{Args: []string{files[2], files[0], files[1]}}, both},
		"standard input":     {cli.Input{Args: []string{"-"}, Base: "master", Stdin: strings.NewReader(lab.Read(t, files[2]))}, both[1:]},
	} {
		change, series, err := c.input.Change(t.Context(), offline(t), r)
		lab.Must(t, err)
		var subjects []string
		for _, step := range change.Steps {
			subjects = append(subjects, step.Patch.Subject)
		}
		lab.Equal(t, name, subjects, c.want)
		lab.Equal(t, name+" gives a series", series != nil, c.input.IsMail())
	}
}

func TestChangeRefusals(t *testing.T) {
	toy, files := toySeries(t)
	r := open(t, toy.Dir)
	other := toy.Mails("master", toy.Commit("master", "Unrelated", lab.Append("Kbuild", "four\n")))
	twoSeries := append([]string{lab.Write(t, t.TempDir()+"/other.patch", other[0])}, files...)
	for want, input := range map[string]cli.Input{
		"there is no such file":        {Args: []string{"absent.patch"}},
		"a range names its own base":   {Args: []string{"master..topic"}, Base: "master"},
		"--worktree takes no argument": {Args: files, WorkTree: true},
		"pick one with --series":       {Args: twoSeries},
		"--series 3":                   {Args: twoSeries, Series: 3},
	} {
		_, _, err := input.Change(t.Context(), offline(t), r)
		lab.Fails(t, err, want)
	}
}

func TestRecipients(t *testing.T) {
	toy, files := toySeries(t)
	input := cli.Input{Args: files}
	lab.Fails(t, input.Address([]string{"nobody"}), "no mail address")
	lab.Must(t, input.Address([]string{"Arm Owner <arm-owner@example.org>"}))
	for _, only := range []bool{false, true} {
		input.OnlyRecipients = only
		change, _, err := input.Change(t.Context(), offline(t), open(t, toy.Dir))
		lab.Must(t, err)
		recipients := strings.Join(change.Steps[1].People.Recipients, " ")
		lab.Contains(t, recipients, "arm-owner@example.org")
		lab.Equal(t, "the mail's own recipient stays", strings.Contains(recipients, "list@example.org"), !only)
	}
}

func TestPatchesAndOwners(t *testing.T) {
	toy, files := toySeries(t)
	r := open(t, toy.Dir)
	for arg, want := range map[string][]string{
		"master..topic": {armFile, riscvFile},
		files[0]:        {armFile, riscvFile},
		files[2]:        {riscvFile},
	} {
		patches, err := cli.Input{Args: []string{arg}}.Patches(t.Context(), offline(t), r)
		lab.Must(t, err)
		lab.Equal(t, arg, patches.Files, want)
	}
	directory, err := cli.OpenDirectory(r)
	lab.Must(t, err)
	patches := directory.Paths([]string{"./" + armFile})
	lab.Equal(t, "owners", directory.ArchOwners(patches).Names(), []string{"ARM64 PORT"})
	lab.Equal(t, "entries", directory.Entries(patches).Names(), []string{"TRACING", "ARM64 PORT"})
}

func TestLinksToOtherSitesUseTheArchive(t *testing.T) {
	c := offline(t)
	for _, link := range []string{"https://patch.msgid.link/a@example.org", "patchwork.kernel.org/project/net/patch/a@example.org/"} {
		archive, _, err := mail.ParseLink("https://" + strings.TrimPrefix(link, "https://"))
		if err != nil || archive != "" {
			t.Fatalf("%s would be fetched from %q: %v", link, archive, err)
		}
		_, _, err = cli.Input{Args: []string{link}}.Messages(t.Context(), c)
		lab.Fails(t, err, c.Bot.Archive+` has no message "a@example.org"`)
	}
}
