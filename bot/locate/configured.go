package locate

import (
	"context"
	"slices"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// IsPlainlyProvided is for the need of an unchanged source, which links in other configurations. So all that can
// have changed is whether its definer is built. That is plain if Kbuild builds the file within the link's reach,
// and the definition is under no #if.
func (l *Locator) IsPlainlyProvided(ctx context.Context, q rules.Question) (bool, error) {
	if plain, known := l.plain[q]; known {
		return plain, nil
	}
	for _, offer := range l.search.Offers(q.Symbol) {
		if !offer.Defines || l.isConditional(offer.Source, q.Symbol) {
			continue
		}
		units, err := l.builtFrom(ctx, l.after, offer.Source)
		if err != nil {
			return false, err
		}
		reaches := func(u *kbuild.Unit) bool {
			return u.Linked && (u.Module == q.Module || q.Module != "" && offer.Exports)
		}
		if slices.ContainsFunc(units, reaches) {
			l.plain[q] = true
			return true, nil
		}
	}
	l.plain[q] = false
	return false, nil
}

// isConditional reports whether a source defines or exports a symbol under an #if. Assembly is quick to compile.
func (l *Locator) isConditional(source, symbol string) bool {
	return csource.IsAssembly(source) || slices.ContainsFunc(l.search.Mentions(source, symbol), func(m csource.Mention) bool {
		return m.Role != csource.Uses && m.Conditional
	})
}
