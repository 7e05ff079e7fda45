package store

// Each table has a type of its own, which works within one transaction.

// Batches returns those of the transaction.
func (t *Tx) Batches() Batches { return Batches{t} }

// Checks returns those of the transaction.
func (t *Tx) Checks() Checks { return Checks{t} }

// Cursors returns those of the transaction.
func (t *Tx) Cursors() Cursors { return Cursors{t} }

// Texts returns those of the transaction.
func (t *Tx) Texts() Texts { return Texts{t} }

// Summaries returns those of the transaction.
func (t *Tx) Summaries() Summaries { return Summaries{t} }

// Commands returns those of the transaction.
func (t *Tx) Commands() Commands { return Commands{t} }

// Decisions returns those of the transaction.
func (t *Tx) Decisions() Decisions { return Decisions{t} }

// Listings returns those of the transaction.
func (t *Tx) Listings() Listings { return Listings{t} }

// Messages returns those of the transaction.
func (t *Tx) Messages() Messages { return Messages{t} }

// Outbox returns that of the transaction.
func (t *Tx) Outbox() Outbox { return Outbox{t} }

// Reviews returns those of the transaction.
func (t *Tx) Reviews() Reviews { return Reviews{t} }

// Scans returns those of the transaction.
func (t *Tx) Scans() Scans { return Scans{t} }

// Backlogs returns those of the transaction.
func (t *Tx) Backlogs() Backlogs { return Backlogs{t} }

// Chores returns those of the transaction.
func (t *Tx) Chores() Chores { return Chores{t} }

// Settings returns those of the transaction.
func (t *Tx) Settings() Settings { return Settings{t} }
