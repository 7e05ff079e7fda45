package store

import "slices"

// Scans are the reviews of watched trees.
type Scans struct{ tx *Tx }

// Before returns the scans of the same tree's days that were asked for before this one, oldest first. It
// goes back about a year.
func (all Scans) Before(r *Review) []*Review {
	scans := all.tx.Reviews().where("WHERE sender = $1 AND kind = 'scan' AND id < $2 ORDER BY id DESC LIMIT 250", r.Sender, r.ID)
	slices.Reverse(scans)
	return slices.DeleteFunc(scans, func(scan *Review) bool { return scan.Subject.Late })
}

// After returns the scans of the same tree that were asked for after this one, oldest first.
func (all Scans) After(r *Review) []*Review {
	return all.tx.Reviews().where("WHERE sender = $1 AND kind = 'scan' AND id > $2 ORDER BY id", r.Sender, r.ID)
}

// Late returns those that have worked off the backlog at a day. They all come before the next day that is scanned.
func (all Scans) Late(day *Review) []*Review {
	scans := all.tx.Reviews().where("WHERE sender = $1 AND kind = 'scan' AND id > $2 ORDER BY id LIMIT 150", day.Sender, day.ID)
	return slices.DeleteFunc(scans, func(r *Review) bool { return !r.Subject.Late || r.Subject.New != day.Subject.New })
}

// Queued returns the scans that are running or wait for a worker. A tree has at most one.
func (all Scans) Queued() []*Review {
	return all.tx.Reviews().where("WHERE state = 'queued' AND kind = 'scan' ORDER BY id")
}
