package store

import "slices"

// ScansBefore returns the scans of the same tree's days that were asked for before this one, oldest first. It
// goes back about a year.
func (t *Tx) ScansBefore(r *Review) []*Review {
	scans := t.reviews("WHERE sender = $1 AND kind = 'scan' AND id < $2 ORDER BY id DESC LIMIT 250", r.Sender, r.ID)
	slices.Reverse(scans)
	return slices.DeleteFunc(scans, func(scan *Review) bool { return scan.Subject.Late })
}

// HasScanAfter reports whether a later scan of the same tree is waiting.
func (t *Tx) HasScanAfter(r *Review) bool {
	return value[int](t, "SELECT count(*) FROM reviews WHERE sender = $1 AND kind = 'scan' AND state = 'ready' AND id > $2", r.Sender, r.ID) > 0
}

// QueuedScans returns the scans that are running or wait for a worker. A tree has at most one.
func (t *Tx) QueuedScans() []*Review {
	return t.reviews("WHERE state = 'queued' AND kind = 'scan' ORDER BY id")
}
