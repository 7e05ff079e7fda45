package store

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// Texts are kept by their hash.
type Texts struct{ tx *Tx }

// Add keeps a large text that many reviews share, such as a .config, and returns its key.
func (all Texts) Add(text string, now time.Time) string {
	if text == "" {
		return ""
	}
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	all.tx.exec("INSERT INTO texts VALUES ($1, $2, $3) ON CONFLICT (digest) DO UPDATE SET used = $3", key, text, asSeconds(now))
	return key
}

// Has is false for a text that has been pruned.
func (all Texts) Has(key string) bool {
	return value[int](all.tx, "SELECT count(*) FROM texts WHERE digest = $1", key) > 0
}

// Get returns a text by its key, or "".
func (all Texts) Get(key string) string {
	return value[string](all.tx, "SELECT content FROM texts WHERE digest = $1", key)
}

// Prune deletes some of the texts that no review has made since then. It reports whether there may be more.
func (all Texts) Prune(before time.Time) (more bool) {
	return all.tx.exec("DELETE FROM texts WHERE digest IN (SELECT digest FROM texts WHERE used < $1 LIMIT $2)", asSeconds(before), pruneBatch)
}
