package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// GetMaintainer runs the kernel's own script in a tree. Among equals it chooses by the order of a Perl
// hash, which the seed fixes.
func GetMaintainer(t testing.TB, tree string, seed int, args ...string) string {
	script := Kernel(t) + "/scripts/get_maintainer.pl"
	cmd := Command(tree, append([]string{"perl", script, "--nogit", "--nogit-fallback", "--norolestats", "--no-tree"}, args...)...)
	cmd.Env = append(cmd.Env, fmt.Sprint("PERL_HASH_SEED=", seed), "HOME="+tree)
	return Output(t, cmd)
}

// Addresses returns those in lines of the form "Name <address>" or "address", sorted and in lower case.
func Addresses(text string) []string {
	var all []string
	for line := range strings.Lines(strings.ToLower(text)) {
		all = append(all, strings.Trim(line[strings.IndexByte(line, '<')+1:], "> \n"))
	}
	slices.Sort(all)
	return slices.Compact(all)
}
