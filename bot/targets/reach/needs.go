package reach

import (
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// A Loss is a symbol that an object no longer offers as it did.
type Loss struct {
	// Source is the object's, and File the changed one for which that was compiled.
	File, Source, Symbol string
}

// A need is something that a file may count on, and that the change takes away.
type need struct {
	// name is an identifier, or the base name of a header.
	name string
	// definer is the source that has lost it, if it is a symbol.
	definer string
}

// needs returns, for each file of the kernel, those of a changed file that it spells out.
func (p usersPlanner) needs(changed string, arch *kbuild.Arch) map[string][]need {
	losses := slices.DeleteFunc(slices.Clone(p.Losses), func(l Loss) bool { return l.File != changed })
	wasHeader := kbuild.IsHeader(changed) && p.Old.Lookup(changed).IsFile() && len(p.platforms(changed)) > 0
	isGone := wasHeader && !p.New.Lookup(changed).IsFile()
	var interfaces []csource.Interface
	if wasHeader && !isGone && p.BuiltFor[changed] != nil {
		interfaces = csource.Incompatible(p.Old.Read(changed), p.New.Read(changed))
	}
	if len(losses)+len(interfaces) == 0 && !isGone || p.err != nil {
		return nil
	}
	if !arch.Owns(changed) {
		arch = kbuild.EveryArch
	}
	search, err := p.Search(p.ctx, arch, p.New)
	if err != nil {
		p.err = err
		return nil
	}
	needsOf := map[string][]need{}
	add := func(files []string, n need) {
		for _, file := range files {
			isForKernel := len(p.platforms(file)) > 0 || strings.HasPrefix(file, "arch/")
			if (isC(file) || kbuild.IsHeader(file)) && isForKernel && file != changed {
				needsOf[file] = append(needsOf[file], n)
			}
		}
	}
	for _, loss := range losses {
		add(spelling(search, loss.Symbol), need{loss.Symbol, loss.Source})
	}
	for _, each := range plan.Distinct(interfaces) {
		add(mayBreak(search, each), need{name: each.Name})
	}
	if isGone {
		add(search.Includes.DirectIncluders(changed), need{name: path.Base(changed)})
	}
	return needsOf
}

func spelling(search *csource.Search, name string) []string {
	return slices.Concat(search.SourcesWith(name), search.HeadersWith(name))
}

// mayBreak returns the files that a change to an interface can concern. Unless its name is a rare word, a member
// counts only beside its type, and something new only beside a macro of that name.
func mayBreak(search *csource.Search, changed csource.Interface) []string {
	const rare = 32
	files := spelling(search, changed.Name)
	switch {
	case changed.New && len(files) > rare:
		return search.Defining(changed.Name)
	case changed.Of != "" && len(files) > rare:
		return slices.DeleteFunc(files, func(file string) bool { return !search.Has(file, changed.Of) })
	}
	return files
}
