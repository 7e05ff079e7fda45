package rules

import (
	"slices"
	"sync"

	"kvet/objcheck"
)

// The hooks that compilers and the tracer agree on.
const (
	entryHook  = "__fentry__"
	exitHook   = "__fexit__"
	returnHook = "__return__"
	tailHook   = "__ftail__"
)

// tracing knows which functions of a program are traced.
type tracing struct {
	program *objcheck.Program
	sites   func() map[objcheck.Addr]bool // objtool turns the calls into nops, and only this list remains
}

func newTracing(p *objcheck.Program) *tracing {
	return &tracing{p, sync.OnceValue(func() map[objcheck.Addr]bool {
		var all []objcheck.Addr
		for _, o := range p.Objects {
			all = append(all, o.Pointers("__mcount_loc")...)
		}
		return set(all)
	})}
}

func set(addrs []objcheck.Addr) map[objcheck.Addr]bool {
	s := make(map[objcheck.Addr]bool, len(addrs))
	for _, a := range addrs {
		s[a] = true
	}
	return s
}

func goesTo(i *objcheck.Insn, kind objcheck.Kind, names ...string) bool {
	return i.Kind == kind && slices.Contains(names, i.Destination().Name())
}

// traced reports whether a call to a enters the tracer.
func (t *tracing) traced(a objcheck.Addr) bool {
	i, _ := a.Decode()
	if i.Kind == objcheck.Endbr {
		i = i.Next()
	}
	if i.Kind != objcheck.Nop {
		return goesTo(&i, objcheck.Call, entryHook)
	}
	return t.sites()[i.Addr]
}

// usesExitHooks reports whether the object's functions tell the tracer when they end.
func usesExitHooks(o *objcheck.Object) bool {
	isHook := func(s objcheck.Symbol) bool { return s.Name == exitHook || s.Name == returnHook || s.Name == tailHook }
	return o.Section("__ftail_loc") != nil || o.Section("__return_loc") != nil || slices.ContainsFunc(o.Symbols, isHook)
}

// handWritten returns a test for assembly. Only a compiler makes traced functions, and knowing that spares
// a look at the line numbers.
func handWritten(p *Program) func(objcheck.Addr) bool {
	t := newTracing(&p.Program)
	return func(a objcheck.Addr) bool { return !t.traced(a) && a.HandWritten() }
}

// hookedCallee is what a marked tail call demands, where exit hooks are in use.
var hookedCallee = &demand{
	made: func(_ *Program, c Compiled) []remark { return markedCallees(c.Object) },
	unmet: func(_ *Program, c Compiled) []remark {
		hooked := hookedFunctions(c.Object)
		return symbolsWhere(GlobalCode(c.Object), func(s *objcheck.Symbol) bool { return !slices.Contains(hooked, s.Name) })
	},
	users:     []QuestionKind{Users, UsersInModules},
	seldomMet: true,
}

// hookedFunctions returns the object's global functions whose exit the tracer records.
func hookedFunctions(o *objcheck.Object) []string {
	if !usesExitHooks(o) {
		return nil
	}
	t := newTracing(&objcheck.Program{Objects: []*objcheck.Object{o}})
	var names []string
	for fn := range functions(o) {
		if fn.Global() && t.traced(fn.Addr) {
			names = append(names, fn.Name)
		}
	}
	return names
}

// markedCallees returns the functions of other objects that o tail-calls right after __ftail__.
func markedCallees(o *objcheck.Object) []remark {
	if !usesExitHooks(o) {
		return nil
	}
	var names []remark
	for i := range o.Insns(objcheck.Call, objcheck.Jump) {
		if i.Destination().Name() != tailHook {
			continue
		}
		next := i.Next()
		for next.Kind == objcheck.Plain {
			next = next.Next()
		}
		if next.Kind != objcheck.Jump && next.Kind != objcheck.CondJump {
			continue
		}
		if to := next.Destination(); to.Local.Section == nil {
			names = append(names, remark{symbol: to.Symbol.Name})
		}
	}
	return names
}

// TailCallCounts is what tracing every exit would cost a build.
type TailCallCounts struct {
	Functions int `json:"functions"`
	Traced    int `json:"traced_functions"`
	TailCalls int `json:"tail_calls"`
	// The rest count only tail calls that leave traced functions.
	FromTraced  int `json:"from_traced"`
	ToTraced    int `json:"to_traced"`
	ToNotrace   int `json:"to_notrace"`
	Indirect    int `json:"indirect"`
	Unresolved  int `json:"unresolved"`
	Short       int `json:"short"`
	Conditional int `json:"conditional"`
}

// CountTailCalls counts the tail calls of a program.
func CountTailCalls(p *objcheck.Program) TailCallCounts {
	var c TailCallCounts
	t := newTracing(p)
	tally := func(counter *int, counts bool) {
		if counts {
			*counter++
		}
	}
	for _, o := range p.Objects {
		for fn := range functions(o) {
			traced := t.traced(fn.Addr)
			c.Functions++
			tally(&c.Traced, traced)
			for _, exit := range fn.Exits() {
				if !exit.Tail || slices.Contains([]string{exitHook, returnHook, tailHook}, exit.To.Name()) {
					continue
				}
				c.TailCalls++
				if !traced {
					continue
				}
				to, resolved := p.Resolve(o, exit.To)
				indirect := exit.To == objcheck.Target{}
				c.FromTraced++
				tally(&c.Indirect, indirect)
				tally(&c.Unresolved, !resolved)
				tally(&c.ToTraced, resolved && !indirect && t.traced(to))
				tally(&c.ToNotrace, resolved && !indirect && !t.traced(to))
				tally(&c.Short, exit.Len() < patchableJump)
				tally(&c.Conditional, exit.Kind == objcheck.CondJump)
			}
		}
	}
	return c
}
