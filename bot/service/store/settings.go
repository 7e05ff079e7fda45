package store

import "strconv"

// The names in the table of settings.
const (
	stopSetting   = "stopped"
	serverSetting = "server"
)

func (t *Tx) setting(name string) string {
	return value[string](t, "SELECT value FROM settings WHERE name = $1", name)
}

func (t *Tx) set(name, value string) {
	t.exec("INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", name, value)
}

// Stopped reports whether the emergency stop is on.
func (t *Tx) Stopped() bool { return t.setting(stopSetting) == "true" }

// SetStopped turns the emergency stop on or off.
func (t *Tx) SetStopped(on bool) { t.set(stopSetting, strconv.FormatBool(on)) }
