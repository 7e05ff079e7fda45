//go:build measure

package measure

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"kvet/bot/lab"
)

// Kbuild would rebuild the kernel for each change to a header. So the preprocessor is asked once
// which objects each line ends up in, and only those are rebuilt.

// mostUsers is the default of --budget. Beyond it kvet lists C files as unchecked, and a mutation takes minutes.
const mostUsers = 32

// headerUsers holds, for each site in a header, the objects whose preprocessed source has that line.
type headerUsers map[string][]string

// findHeaderUsers keeps what it finds with the build's answers.
func (c *campaign) findHeaderUsers(mutations []mutation) headerUsers {
	var sites []mutation
	for _, m := range mutations {
		if m.inHeader() {
			sites = append(sites, m)
		}
	}
	saved := filepath.Join(c.answers, "header-users.json")
	users := headerUsers{}
	if exists(saved) {
		lab.Must(c.t, json.Unmarshal([]byte(lab.Read(c.t, saved)), &users))
	}
	if !slices.ContainsFunc(sites, func(m mutation) bool { return users[m.site()] == nil }) {
		return users
	}
	c.alone(func() { users = c.traceSites(sites) })
	text, err := json.Marshal(users)
	lab.Must(c.t, err)
	lab.Write(c.t, saved, string(text))
	return users
}

// traceSites puts a word of its own on each line, and looks for it in the preprocessor's output.
func (c *campaign) traceSites(sites []mutation) headerUsers {
	users := headerUsers{}
	siteOf := map[string]string{}
	marked := map[string][]string{}
	for n, m := range sites {
		word := fmt.Sprint("mutation_site_", n)
		siteOf[word] = m.site()
		users[m.site()] = []string{}
		if marked[m.file] == nil {
			marked[m.file] = c.lines(m.file)
		}
		marked[m.file][m.line-1] = word + " " + marked[m.file][m.line-1]
	}
	for file, lines := range marked {
		c.writeUnnoticed(file, strings.Join(lines, ""))
		defer c.restoreSource(file)
	}
	found, err := iter.MapErr(c.units, func(u *unit) ([]string, error) {
		command := u.compiler + " -E -P -w " + filepath.Join(c.source, u.source)
		text, err := lab.Command(c.out, "sh", "-c", command).Output()
		if err != nil {
			return nil, fmt.Errorf("preprocessing %s: %w", u.source, err)
		}
		var words []string
		for _, word := range siteWord.FindAll(text, -1) {
			words = append(words, string(word))
		}
		return words, nil
	})
	lab.Must(c.t, err)
	for n, u := range c.units {
		for _, word := range found[n] {
			site := siteOf[word]
			if !slices.Contains(users[site], u.object) {
				users[site] = append(users[site], u.object)
			}
		}
	}
	return users
}

var siteWord = regexp.MustCompile(`mutation_site_\d+`)

// affordable drops the mutations in headers that reach no object, or too many C files.
func (c *campaign) affordable(mutations []mutation) []mutation {
	fromC := map[string]bool{}
	for _, u := range c.units {
		fromC[u.object] = !u.assembly()
	}
	costly := 0
	kept := slices.DeleteFunc(mutations, func(m mutation) bool {
		if !m.inHeader() {
			return false
		}
		users := c.users[m.site()]
		count := 0
		for _, object := range users {
			if fromC[object] {
				count++
			}
		}
		if count > mostUsers {
			costly++
			fmt.Printf("%s: left out, as %d C files have that line\n", m, count)
		}
		return len(users) == 0 || count > mostUsers
	})
	fmt.Printf("%d sites to choose from; %d more are left out for their cost\n", len(kept), costly)
	return kept
}

// removeUsers makes Kbuild compile the objects that a line of a header ends up in.
func (c *campaign) removeUsers(m mutation) {
	for _, object := range c.users[m.site()] {
		lab.Must(c.t, os.RemoveAll(filepath.Join(c.out, object)))
	}
}
