package plan

import (
	"context"
	"math"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// A scan takes its thousands of objects a share at a time, so that it can stop at a deadline. What it
// does not get to is left for a later one.

// A step is one part of the first choice.
type step uint8

const (
	addingSources step = iota
	addingRebuilt
	addingHeaderUsers
	allAdded
)

// AddChanges chooses what is built from the changed files, what is built in another way, and what uses
// the changed parts of headers.
func (p *Planner) AddChanges(ctx context.Context) error { return p.AddNext(ctx, math.MaxInt) }

// AddNext is AddChanges until about that many objects are waiting. Once it adds none, all is chosen.
func (p *Planner) AddNext(ctx context.Context, most int) error {
	for p.step != allAdded && len(p.pending) < most {
		var err error
		switch p.step {
		case addingSources:
			err = p.addSources(ctx, most)
		case addingRebuilt:
			err = p.afterSources(ctx)
		default:
			err = p.addHeaderUsers(ctx, most)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// afterSources chooses what is built in another way, and finds the users of headers.
func (p *Planner) afterSources(ctx context.Context) error {
	if len(p.changes) == 0 {
		p.step = allAdded
		return nil
	}
	generated, err := p.before.GeneratedChanges(p.after)
	if err != nil {
		return err
	}
	if err := p.addRebuilt(ctx, generated); err != nil {
		return err
	}
	p.findHeaderUsers(ctx, generated)
	p.step = addingHeaderUsers
	return ctx.Err()
}

// Resume keeps the planner to the files that an earlier one has left for later. One that has changed is
// planned in full. Any other was to be compiled for another's sake.
func (p *Planner) Resume(files []string) {
	wanted := map[string]bool{}
	for _, file := range files {
		wanted[file] = true
	}
	p.changes = slices.DeleteFunc(p.changes, func(c git.Change) bool { return !wanted[c.Path] })
	for _, c := range p.changes {
		delete(wanted, c.Path)
	}
	p.selected = map[string][]string{}
	for file := range wanted {
		if !kbuild.IsHeader(file) && !kbuild.IsMakefile(file) && !kbuild.IsKconfig(file) {
			p.selected[file] = []string{file}
		}
	}
}

// sourcesIn returns the names with each directory, which ends in a slash, replaced by the sources below it.
func (p *Planner) sourcesIn(names []string) []string {
	var sources []string
	for todo := slices.Clone(names); len(todo) > 0; todo = todo[1:] {
		dir, isDir := strings.CutSuffix(todo[0], "/")
		if !isDir {
			sources = append(sources, todo[0])
			continue
		}
		for _, e := range p.after.Tree.List(dir) {
			switch name := strings.TrimPrefix(dir+"/"+e.Name, "./"); {
			case e.IsDir():
				todo = append(todo, name+"/")
			case strings.HasSuffix(name, ".c") || strings.HasSuffix(name, ".S"):
				sources = append(sources, name)
			}
		}
	}
	return sources
}
