package store

import "kvet/bot/report"

// A Backlog is what the limits of a watched tree's scans have left unchecked.
type Backlog struct {
	report.Backlog
	Tree string
	// Review is the scan that left it, and Day the tag at which that ended.
	Review int64
	Day    Tag
}

func (b *Backlog) fields() []any {
	return []any{&b.Tree, &b.Review, asJSON(&b.Day), asJSON(&b.Backlog)}
}

// Backlogs has one for each watched tree.
type Backlogs struct{ tx *Tx }

// Get returns a tree's backlog, or a zero one. No other transaction can change it before this one ends.
func (all Backlogs) Get(tree string) *Backlog {
	all.tx.exec("UPDATE backlogs SET files = files WHERE tree = $1", tree)
	return first(rows(all.tx, (*Backlog).fields, "SELECT tree, review_id, day, content FROM backlogs WHERE tree = $1", tree))
}

// A BacklogOutline is what can be known of a backlog without reading its thousands of names.
type BacklogOutline struct {
	Files int
	// Unbuildable means that the build of the last day that was scanned breaks before any object.
	Unbuildable bool
}

// Outline returns that of a tree's backlog, for reading only.
func (all Backlogs) Outline(tree string) *BacklogOutline {
	fields := func(o *BacklogOutline) []any { return []any{&o.Files, &o.Unbuildable} }
	return first(rows(all.tx, fields, "SELECT files, unbuildable FROM backlogs WHERE tree = $1", tree))
}

// Save replaces the backlog of a tree.
func (all Backlogs) Save(b *Backlog) {
	all.tx.exec(`INSERT INTO backlogs VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (tree) DO UPDATE SET review_id = $2, day = $3, files = $4, unbuildable = $5, content = $6`,
		b.Tree, b.Review, asJSON(&b.Day), b.Files(), boolColumn(b.Buildable != ""), asJSON(&b.Backlog))
}
