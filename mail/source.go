package mail

import "context"

// A Delivery is one step through a source: usually a message, always a new position.
type Delivery struct {
	// Cursor is where to go on after this. Store it together with the message.
	Cursor string
	Raw    []byte // nil if only the position changed, or the message could not be taken
	// Refused says why a message was left where it is, and where that is.
	Refused string
}

// A Source is a stream of mail that can be resumed.
type Source interface {
	// Fetch delivers everything after the cursor, in order. With an empty cursor it starts at the
	// beginning if backlog is set, and else only finds the present position.
	Fetch(ctx context.Context, cursor string, backlog bool, deliver func(Delivery) error) error
	// Wait returns when there may be more than the last Fetch found, or when ctx ends.
	Wait(ctx context.Context) error
	// Close ends any connection that Fetch has left open.
	Close()
}
