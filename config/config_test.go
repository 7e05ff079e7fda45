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
		"letter case": strings.NewReplacer(`"shadow"`, `"Shadow"`, "[bot]", "[Bot]", "tree =", "TREE =").Replace(clean),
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
		"[retention]\nmail = '3d'":                      "longer than policy.stale",
		"[retention]\nlogs = '999999d'":                 "not a duration",
		"poll = 60":                                     `not a duration`,
		"[build]\ncache_size = 20":                      `not a size`,
		"tree = ":                                       "kvet.toml:1",
		"[[subsystem]]\npaths = ['a']\nmode = 'loud'":   "must be one of: shadow, private",
		"[smtp]\nsend = true":                           "needs bot.from",
		"[[imap]]\naddress = 'example.org'\nuser = 'a'": "must be host:port",
		"database = 'postgres://a:secret@example.org'":  "holds a password",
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
