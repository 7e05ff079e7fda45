package config

import (
	"fmt"
	"strings"
	"testing"

	"kvet/bot/lab"
)

func load(t *testing.T, dir, text string) (*Config, error) {
	return Load(lab.Write(t, dir+"/kvet.toml", text))
}

func TestAsUsersSaveIt(t *testing.T) {
	dir, clean := t.TempDir(), lab.Read(t, lab.Project("kvet.example.toml"))
	want, err := load(t, dir, clean)
	lab.Must(t, err)
	lab.Must(t, want.Serviceable())
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean + "\n\n",
		"letter case": strings.NewReplacer(`"shadow"`, `"Shadow"`, "[bot]", "[Bot]", "clone =", "CLONE =").Replace(clean),
	} {
		got, err := load(t, dir, text)
		lab.Must(t, err)
		lab.Equal(t, name, got, want)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\n[smtp]\nsned = true":                 `kvet.toml:3: unknown key "smtp.sned"`,
		"poll = \"soon\"":                       `"soon" is not a duration`,
		"[smtp]\nsend = true\nhostname = 'a b'": "is no host name",
		"[[imap]]\naddress = 'example.org:993'\nuser = 'a'\npassword_env = 'P'\ntoken_command = ['t']": "or else token_command",
		"[retention]\nmail = '3d'":                 "longer than policy.stale",
		"[retention]\nlogs = '999999d'":            "not a duration",
		"clone = 'a'\n[smtp]\nsned = true":         `kvet.toml:3: unknown key "smtp.sned"`,
		"[[tree]]\nname = 'mine'":                  "tree.url is missing",
		"[[tree]]\nname = 'tip'\nbranch = '--all'": "is no branch",
		"poll = 60":                `not a duration`,
		"[build]\ncache_size = 20": `not a size`,
		"clone = ":                 "kvet.toml:1",
		"[[subsystem]]\npaths = ['a']\nmode = 'loud'":                                              "must be one of: shadow, private",
		"[smtp]\nsend = true":                                                                      "needs bot.from",
		"[[imap]]\naddress = 'example.org'\nuser = 'a'":                                            "must be host:port",
		"database = 'postgres://a:secret@example.org'":                                             "holds a password",
		"[[imap]]\naddress = 'example.org:143'\nsecurity = 'none'\nuser = 'a'\npassword_env = 'P'": "in the clear",
	} {
		_, err := load(t, t.TempDir(), text)
		lab.Fails(t, err, want)
	}
}

func TestTokenCommand(t *testing.T) {
	token := func(script string) (string, error) {
		s := Server{TokenCommand: []string{"sh", "-c", script}}
		return s.Token(t.Context())
	}
	got, err := token(`echo refreshing >&2; printf 'abc\r\n'`)
	lab.Must(t, err)
	lab.Equal(t, "token", got, "abc")
	_, err = token("echo the grant has expired >&2; exit 3")
	lab.Fails(t, err, "exit status 3", "the grant has expired")
	_, err = token("echo Token: abc")
	lab.Equal(t, "the error, which must not quote the token", fmt.Sprint(err), "token_command must print the access token and nothing else")
}

func TestTagsNameBranches(t *testing.T) {
	c, err := load(t, t.TempDir(), `clone = "linux"
[[tree]]
name = "Tip"
[[tree]]
name = "stable"
[[tree]]
name = "net-next"
url = "https://example.org/mirror.git"
[[tree]]
name = "mine"
url = "https://example.org/mine.git"
tags = ["For-Me"]`)
	lab.Must(t, err)
	lab.Equal(t, "the mirror", c.Trees[2].URL, "https://example.org/mirror.git")
	for tag, want := range map[string]string{
		"tip": "tip master", "tip/x86/core": "tip x86/core", "net-next": "net-next main", "for-me": "mine master",
		"6.12": "stable linux-6.12.y", "linux-6.1.y": "stable linux-6.1.y",
		"net": "", "mine": "", "for-6.12": "", ".y": "", "*": "", "tip/": "", "tip/../x": "", "tip/-x": "", "tip/*": "", "tip/a:b": "",
	} {
		got := ""
		for _, tree := range c.Trees {
			if branch, ok := tree.BranchFor(tag); ok {
				got += tree.Name + " " + branch
			}
		}
		lab.Equal(t, tag, got, want)
	}
}

func TestWarmingIsOnUnlessTurnedOff(t *testing.T) {
	c, err := load(t, t.TempDir(), "[[watch]]\nurl = 'a'\n[[watch]]\nname = 'b'\nurl = 'b'\nwarm = false")
	lab.Must(t, err)
	lab.Equal(t, "warms", []bool{c.Watches[0].Warms(), c.Watches[1].Warms()}, []bool{true, false})
}

func TestAScanHasNoLimitUnlessOneIsSet(t *testing.T) {
	c, err := load(t, t.TempDir(), "")
	lab.Must(t, err)
	lab.Equal(t, "the budget", c.Build.ScanBudget, 0)
	lab.Equal(t, "the time", c.Build.ScanTime.Duration, 0)

	c, err = load(t, t.TempDir(), "[build]\nscan_time = '2h'")
	lab.Must(t, err)
	lab.Equal(t, "the time", c.Build.ScanTime.Hours(), 2)

	_, err = load(t, t.TempDir(), "[build]\nscan_budget = -1")
	lab.Fails(t, err, "build.scan_budget cannot be negative")
	for _, value := range []string{"'-1h'", "30", "'soon'"} {
		_, err := load(t, t.TempDir(), "[build]\nscan_time = "+value)
		lab.Fails(t, err, "is not a duration")
	}
}
