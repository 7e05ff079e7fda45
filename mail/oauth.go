package mail

import (
	"context"
	"errors"
	"fmt"

	"github.com/emersion/go-sasl"
)

const xoauth2 = "XOAUTH2"

// oauthLogin gets a token, and picks the standard mechanism where the server offers it.
func (s *Server) oauthLogin(ctx context.Context, offers func(mechanism string) bool) (sasl.Client, error) {
	if !offers(sasl.OAuthBearer) && !offers(xoauth2) {
		return nil, errors.New("the server offers neither OAUTHBEARER nor XOAUTH2")
	}
	token, err := s.Token(ctx)
	if err != nil {
		return nil, err
	}
	if offers(sasl.OAuthBearer) {
		return sasl.NewOAuthBearerClient(&sasl.OAuthBearerOptions{Username: s.User, Token: token}), nil
	}
	return xoauth2Client{user: s.User, token: token}, nil
}

// xoauth2Client speaks the forerunner of OAUTHBEARER, which go-sasl has dropped and some large
// providers still insist on.
type xoauth2Client struct{ user, token string }

func (c xoauth2Client) Start() (mechanism string, response []byte, err error) {
	return xoauth2, fmt.Appendf(nil, "user=%s\x01auth=Bearer %s\x01\x01", c.user, c.token), nil
}

// Next is reached only if the token is refused.
func (xoauth2Client) Next(challenge []byte) ([]byte, error) {
	return nil, fmt.Errorf("the token was refused: %.200q", challenge)
}
