package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/emersion/go-smtp"
)

// Send's errors wrap one of these where trying again would be wrong.
var (
	ErrRejected  = errors.New("the server refused the mail for good")
	ErrUncertain = errors.New("the server may or may not have accepted the mail")
)

// An SMTP submits mail. It stays logged in from one mail to the next, until Close.
type SMTP struct {
	Server
	// Hostname is how this machine introduces itself.
	Hostname string

	client *smtp.Client
}

// A Receipt says what the server made of a mail's recipients. Those in neither list were deferred.
type Receipt struct {
	Accepted []string
	Refused  []string // for good
	// Complaint is the server's last answer about a recipient whom it deferred, or else about one whom it refused.
	Complaint error
}

// Send submits one mail to those of its recipients whom the server accepts, who may be none. It calls
// committing just before the one step that cannot be taken back, and gives up if that fails.
func (s *SMTP) Send(ctx context.Context, from string, to []string, raw []byte, committing func() error) (Receipt, error) {
	if s.client == nil {
		client, err := s.connect(ctx)
		if err != nil {
			return Receipt{}, fmt.Errorf("SMTP with %s: %w", s.Address, err)
		}
		s.client = client
	}
	receipt, err := s.address(from, to)
	if err == nil && len(receipt.Accepted) > 0 {
		err = s.transmit(raw, committing)
	}
	if err != nil || len(receipt.Accepted) == 0 {
		s.hangUp() // which is the only way to abandon a mail that has been started
	}
	return receipt, err
}

// Close logs out. A later Send logs in again.
func (s *SMTP) Close() {
	if s.client != nil {
		_ = s.client.Quit() // every mail has had its answer
		s.hangUp()
	}
}

func (s *SMTP) hangUp() {
	_ = s.client.Close()
	s.client = nil
}

// address gives the server the sender and the recipients.
func (s *SMTP) address(from string, to []string) (Receipt, error) {
	if err := s.client.Mail(from, nil); err != nil {
		return Receipt{}, fmt.Errorf("sender %s: %w", from, err)
	}
	var receipt Receipt
	var deferral, refusal error
	for _, address := range to {
		err := s.client.Rcpt(address, nil)
		if err == nil {
			receipt.Accepted = append(receipt.Accepted, address)
			continue
		}
		err = fmt.Errorf("recipient %s: %w", address, err)
		switch {
		case permanent(err):
			receipt.Refused = append(receipt.Refused, address)
			refusal = err
		case answered(err):
			deferral = err
		default:
			return Receipt{}, err
		}
	}
	receipt.Complaint = cmp.Or(deferral, refusal)
	return receipt, nil
}

func (s *SMTP) transmit(raw []byte, committing func() error) error {
	w, err := s.client.Data()
	if permanent(err) {
		return fmt.Errorf("%w: %w", ErrRejected, err)
	}
	if err != nil {
		return err
	}
	if _, err := w.Write(raw); err != nil {
		return err
	}
	if err := committing(); err != nil {
		return err
	}
	err = w.Close()
	switch {
	case permanent(err):
		return fmt.Errorf("%w: %w", ErrRejected, err)
	case err != nil && !answered(err):
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return err
}

// answered reports whether the error is the server's own word, and not a broken connection.
func answered(err error) bool {
	var answer *smtp.SMTPError
	return errors.As(err, &answer)
}

func permanent(err error) bool {
	var answer *smtp.SMTPError
	return errors.As(err, &answer) && answer.Code >= 500
}
