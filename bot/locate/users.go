package locate

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// The compiler, and macros that paste a size, call these where no source spells them out.
var calledUnseen = regexp.MustCompile(`^(?:mem(?:cpy|set|move|cmp)|str(?:len|cpy)|mcount|__(?:fentry__|x86_|ref_stack_chk|stack_chk_|[a-z]+san_|sanitizer_|llvm_|gcov_)\w*|__\w+_\d+)$`)

// addUsers adds the sources that may refer to the symbol, or take its address.
func (q *question) addUsers(ctx context.Context) error {
	l := q.all.locator
	asked := csource.Question{Linked: []string{q.Symbol}}
	if kind := q.inquiry.Kind; kind == rules.Pointers || kind == rules.PointersInArch {
		asked = csource.Question{Symbols: []string{q.Symbol}}
	}
	if q.unit != nil {
		asked.Near = q.unit.Source
	}
	if err := q.addTableReaders(); err != nil {
		return err
	}
	var users csource.Answer
	known, whole := l.remembered.users(q.Symbol)
	if !whole {
		users = q.search.Users(ctx, asked)
	}
	renaming, err := l.renamingOf(ctx, q.Symbol)
	if err != nil {
		return err
	}
	users.Sources = slices.Concat(known, users.Sources, renaming.sources)
	if !whole && asked.Linked != nil && calledUnseen.MatchString(q.Symbol) {
		q.Doubt = "the compiler or a macro can call " + q.Symbol + " from any file, and not all were compiled"
	}
	return errors.Join(q.addAmongMembers(ctx, users), q.checkScript(ctx))
}

// checkScript doubts a symbol that vmlinux has lost, if its linker script refers to that.
func (q *question) checkScript(ctx context.Context) error {
	if q.inquiry.Kind != rules.Users || q.inquiry.Module != "" || !q.inquiry.Lost {
		return nil
	}
	if q.all.scriptWords == nil {
		k := q.all.locator.after
		script, err := k.Makefiles.Script(ctx)
		if script == nil {
			return err
		}
		outputs, err := kbuild.Compile(ctx, k, script)
		if err != nil {
			return err
		}
		text := k.Tree.Read(script.Source)
		if !outputs[0].Failed() {
			if text, err = os.ReadFile(outputs[0].Path()); err != nil {
				return err
			}
		}
		q.all.scriptWords = csource.Words(text)
	}
	if slices.Contains(q.all.scriptWords, q.Symbol) {
		q.Doubt = "a linker script refers to " + q.Symbol + ", and only a link would show whether it still may"
	}
	return nil
}

// addTableReaders adds the sources that include a generated table with the symbol, such as that of system calls.
// A macro may put a prefix such as __x64_ before the table's names.
func (q *question) addTableReaders() error {
	k := q.all.locator.after
	if q.all.generatedWords == nil {
		headers, err := k.GeneratedHeaders()
		if err != nil {
			return err
		}
		q.all.generatedWords = map[string][]string{}
		for _, header := range headers {
			for _, word := range csource.Words(k.Generated(header)) {
				q.all.generatedWords[word] = append(q.all.generatedWords[word], header)
			}
		}
	}
	for _, word := range []string{q.Symbol, toolPrefix.ReplaceAllString(q.Symbol, "")} {
		for _, header := range q.all.generatedWords[word] {
			q.addAnswer(q.search.Includes.Includers(header))
		}
	}
	return nil
}
