package service

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// errPanic is wrapped by the error that stands for a panic.
//
// The bot's work waits in the store, so a mail that trips a bug would trip it again after every
// restart. Each stage therefore catches a panic, lets its transaction roll back, marks the one mail,
// command, review or check that it was working on, and goes on with the rest.
var errPanic = errors.New("a bug in kvet")

// catchPanic runs work, and returns a panic in it as an error. The stack goes only to the log, as
// errors end up on the pages.
func (s *Service) catchPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errPanic, cause)
			s.log.Error("panic", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return work()
}
