package review

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"kvet/bot/review/csource"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/objcheck"
)

// A session holds what the comparisons of one review share. It opens the builder on first need, so
// a change that touches no code builds nothing.
type session struct {
	Reviewer
	base    repo.Tree
	builder *kbuild.Builder
	index   *csource.Index
	room    budgets
	// far means that the trees are many commits apart, and full that every object is built.
	far, full bool

	searches map[repo.Hash]*csource.Search
	parsed   map[string]*objcheck.Object // by their path in the cache
	// standIns are the last good versions of objects that have stopped compiling.
	standIns  map[string]*objcheck.Object
	checked   map[string]bool
	dotConfig string
	log       strings.Builder
}

// budgets bound the objects of one comparison: those built from changed files, those that use changed
// headers or flags, and those that define or refer to the symbols in question.
type budgets struct{ sources, headers, symbols int }

func (rv Reviewer) newSession(base repo.Tree) *session {
	if rv.Budget <= 0 {
		rv.Budget = DefaultBudget
	}
	if rv.Build.Progress == nil {
		rv.Build.Progress = func(string, int, int) {}
	}
	return &session{
		Reviewer: rv, base: base, index: csource.NewIndex(filepath.Join(rv.Build.Cache, "index"), base, rv.Build.Progress),
		room:     budgets{sources: 16 * rv.Budget, headers: rv.Budget, symbols: 4 * rv.Budget},
		searches: map[repo.Hash]*csource.Search{}, parsed: map[string]*objcheck.Object{},
		standIns: map[string]*objcheck.Object{}, checked: map[string]bool{},
	}
}

func (s *session) close() {
	_ = s.index.Close() // neither can change the outcome
	if s.builder != nil {
		_ = s.builder.Close()
	}
}

func (s *session) describeBuild(r *Report) {
	if s.builder != nil {
		r.Config, r.Compiler = s.builder.ConfigName(), s.builder.Compiler()
		r.DotConfig, r.Log = s.dotConfig, s.log.String()
		r.Compiled, r.Arguments = s.builder.Compiled(), s.arguments()
	}
}

func (s *session) open(ctx context.Context) (err error) {
	if s.builder == nil {
		s.builder, err = kbuild.Open(ctx, s.Build, s.base)
	}
	return err
}

func (s *session) search(ctx context.Context, t repo.Tree) (*csource.Search, error) {
	if found := s.searches[t.Hash]; found != nil {
		return found, nil
	}
	found, err := s.index.Search(ctx, t)
	if err == nil {
		clear(s.searches)
		s.searches[t.Hash] = found
	}
	return found, err
}

// ErrBadObject is wrapped by the error for a build whose output is no x86-64 object.
var ErrBadObject = errors.New("the build made something that cannot be checked")

func (s *session) parse(out *kbuild.Output) (*objcheck.Object, error) {
	if o := s.parsed[out.Path()]; o != nil {
		return o, nil
	}
	data, err := os.ReadFile(out.Path())
	if err != nil {
		return nil, fmt.Errorf("the cache has lost %s: %w", out.Unit.Object, err)
	}
	o, err := objcheck.Parse(out.Unit.Object, data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadObject, err)
	}
	const remembered = 1000
	if len(s.parsed) >= remembered {
		clear(s.parsed)
	}
	s.parsed[out.Path()] = o
	return o, nil
}

// arguments returns the flags of kvet check that select this build.
func (s *session) arguments() []string {
	var flags []string
	for _, part := range s.Build.Kconfig {
		flags = append(flags, "--kconfig", filepath.Base(part))
	}
	for _, variable := range s.Build.Make {
		flags = append(flags, "--make", variable)
	}
	return flags
}

func (s *session) record(out *kbuild.Output) {
	const longestLog, longestError = 1 << 20, 16 << 10
	if s.log.Len() < longestLog && (!s.checked[out.Unit.Object] || out.Failure != "") {
		fmt.Fprintf(&s.log, "# %s\n%s\n%s\n", out.Unit.Object, out.Unit.Command, out.Failure[:min(len(out.Failure), longestError)])
	}
}
