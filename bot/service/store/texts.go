package store

import (
	"crypto/sha256"
	"fmt"
)

// AddText keeps a large text that many reviews share, such as a .config, and returns its key.
func (t *Tx) AddText(text string) string {
	if text == "" {
		return ""
	}
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	t.exec("INSERT INTO texts VALUES ($1, $2) ON CONFLICT (digest) DO NOTHING", key, text)
	return key
}

// Text returns a text by its key.
func (t *Tx) Text(key string) string {
	return value[string](t, "SELECT content FROM texts WHERE digest = $1", key)
}
