package cli_test

import (
	"testing"

	"kvet/bot/cli"
	"kvet/bot/lab"
)

func TestExamineNamesWhatIsMissing(t *testing.T) {
	c := offline(t)
	c.Build.Make = []string{"CC=absent-gcc"}
	c.Build.Cache = lab.Write(t, t.TempDir()+"/file", "") + "/cache"
	problems := map[string]error{}
	for _, e := range cli.Examine(t.Context(), c) {
		problems[e.What] = e.Problem
	}
	lab.Fails(t, problems["absent-gcc"], "not on PATH")
	lab.Fails(t, problems["the cache, "+c.Build.Cache], "not a directory")
	problem, examined := problems["git"]
	lab.Equal(t, "git is examined", examined, true)
	lab.Must(t, problem)
}
