package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/locate/summaries"
	"kvet/objcheck"
	"kvet/rules"
)

func (m *memory) keep(ctx context.Context, out *kbuild.Output) error {
	summary, err := m.summarise(out)
	if err != nil {
		return err
	}
	read := slices.Compact(slices.Sorted(slices.Values(out.Read())))
	others := slices.DeleteFunc(out.Inputs, func(input string) bool {
		_, isRead := slices.BinarySearch(read, input)
		return isRead
	})
	e := summaries.Entry{Summary: summary, Warnings: out.Warnings, Files: strings.Join(read, "\n"), Others: strings.Join(others, "\n")}
	e.Objtool = kbuild.Validation{Ran: out.Validation.Ran, Trouble: out.Validation.Trouble}
	e.Extra, e.Trouble = out.Extra, out.Trouble
	e.ModpostTrouble = out.Modpost.Trouble
	record := summaries.Record{Key: m.key(out.Unit), Inputs: m.kernel.Fingerprint(e.Inputs())}
	if record.Data, err = e.Encode(); err != nil {
		return err
	}
	if err := m.cache.Put(record); err != nil {
		return fmt.Errorf("the cache: %w", err)
	}
	m.note(out.Unit, recordName{record.Key, record.Inputs})
	if m.exchange == nil {
		return nil
	}
	return m.exchange.Publish(ctx, []summaries.Record{record})
}

func (m *memory) summarise(out *kbuild.Output) (*rules.Summary, error) {
	u := out.Unit
	switch {
	case u.IsScript():
		text, err := os.ReadFile(out.Path())
		return rules.SummariseScript(text, csource.Assigned(text)), err
	case !u.Linked && !u.Prelinked && !u.LinkedApart && u.Image == "":
		return &rules.Summary{}, nil
	}
	o, err := parse(out)
	switch {
	case u.Linked || u.Prelinked:
	case errors.Is(err, ErrBadObject): // boot code may be for another machine
		return &rules.Summary{}, nil
	case err == nil:
		return rules.SummariseApart(o, u.Image != ""), nil
	}
	if err != nil {
		return nil, err
	}
	program := m.program
	program.SourceOf = func(string) []byte { return m.kernel.Tree.Read(u.Source) }
	return program.Summarise(forRules(m.kernel, out, o)), nil
}

func forRules(k *kbuild.Kernel, out *kbuild.Output, o *objcheck.Object) rules.Compiled {
	u := out.Unit
	c := rules.Compiled{Object: o, Validation: rules.Validation{Object: o, Log: out.Validation.Log}, Module: u.Module, Prelinked: u.Prelinked}
	c.ModuleFile = u.ModuleFile
	c.Modpost = out.Modpost.Log
	if u.ValidatedLinked() {
		c.LinkedDeadEnd = func(function string) bool { return !k.ListsNoReturn(function) }
	}
	return c
}

// ErrBadObject is wrapped by the error for a build whose output is no object of its architecture.
var ErrBadObject = errors.New("the build made something that cannot be checked")

func parse(out *kbuild.Output) (*objcheck.Object, error) {
	data, err := os.ReadFile(out.Path())
	if err != nil {
		return nil, fmt.Errorf("the cache has lost %s: %w", out.Unit.Object, err)
	}
	o, err := objcheck.Parse(out.Unit.Object, data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadObject, err)
	}
	return o, nil
}
