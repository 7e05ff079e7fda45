package store

import (
	"strconv"
	"strings"
	"time"
)

// The names in the table of settings.
const (
	stopSetting    = "stopped"
	serverSetting  = "server"
	restoreSetting = "restored"
	tagsSetting    = "tags of "
)

// Settings are what the bot remembers about itself.
type Settings struct{ tx *Tx }

func (all Settings) get(name string) string {
	return value[string](all.tx, "SELECT value FROM settings WHERE name = $1", name)
}

func (all Settings) set(name, value string) {
	all.tx.exec("INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", name, value)
}

// Stopped reports whether the emergency stop is on.
func (all Settings) Stopped() bool { return all.get(stopSetting) == "true" }

// SetStopped turns the emergency stop on or off.
func (all Settings) SetStopped(on bool) { all.set(stopSetting, strconv.FormatBool(on)) }

// Restored returns when the store was last filled from a backup, or the zero time.
func (all Settings) Restored() time.Time {
	when, _ := time.Parse(time.RFC3339, all.get(restoreSetting)) // which gives the zero time for none
	return when
}

// SeenTags returns the names of the tags that a watched tree had at its last poll. Older stores have none.
func (all Settings) SeenTags(tree string) []string {
	return strings.Fields(all.get(tagsSetting + tree))
}

// SetSeenTags replaces them.
func (all Settings) SetSeenTags(tree string, names []string) {
	all.set(tagsSetting+tree, strings.Join(names, " "))
}
