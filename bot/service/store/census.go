package store

// A View is the part of the store that a count covers.
type View bool

// Public leaves out the reviews that are withheld, their mail, and all other mail that is not for a list.
// The other view has everything.
const Public View = false

// CountShown returns the number of reviews in a state that the view has.
func (t *Tx) CountShown(v View, state State) int {
	return value[int](t, "SELECT count(*) FROM reviews WHERE state = $1 AND ($2 = 1 OR withheld = 0)", string(state), v.column())
}

// CountWithheld returns the number of reviews that the view lacks.
func (t *Tx) CountWithheld(v View) int {
	return value[int](t, "SELECT count(*) FROM reviews WHERE $1 = 0 AND withheld = 1", v.column())
}

// CountShownMails returns the number of mails in a state that the view has.
func (t *Tx) CountShownMails(v View, state MailState) int {
	return value[int](t, `SELECT count(*) FROM outbox LEFT JOIN reviews ON reviews.id = review_id
		WHERE outbox.state = $1 AND ($2 = 1 OR public = 1 AND withheld = 0)`, string(state), v.column())
}

// Durations returns how many reviews took at most that many seconds, and how long those took together.
func (t *Tx) Durations(v View, atMost float64) (count int, sum float64) {
	const from = " FROM reviews WHERE seconds > 0 AND seconds <= $1 AND ($2 = 1 OR withheld = 0)"
	count = value[int](t, "SELECT count(*)"+from, atMost, v.column())
	sum = value[float64](t, "SELECT coalesce(sum(seconds), 0)"+from, atMost, v.column())
	return count, sum
}

func (v View) column() int { return boolColumn(bool(v)) }
