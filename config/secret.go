package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Password reads the secret. It is kept out of the Config, so that printing one cannot leak it.
func (s *Server) Password() (string, error) { return secret(s.PasswordFile, s.PasswordEnv) }

// Token reads the secret.
func (p *Patchwork) Token() (string, error) { return secret(p.TokenFile, p.TokenEnv) }

func secret(file, variable string) (string, error) {
	switch {
	case file != "":
		data, err := readText(file)
		return strings.TrimRight(string(data), "\r\n"), err
	case variable != "" && os.Getenv(variable) == "":
		return "", fmt.Errorf("the environment variable %s, which should hold a secret, is empty", variable)
	}
	return os.Getenv(variable), nil
}

// Token runs the token command, and returns the access token that it prints.
func (s *Server) Token(ctx context.Context) (string, error) {
	cmd := exec.CommandContext(ctx, s.TokenCommand[0], s.TokenCommand[1:]...)
	cmd.WaitDelay = time.Second
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("token_command: %w: %.300s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	words := strings.Fields(string(out))
	if len(words) != 1 {
		return "", errors.New("token_command must print the access token and nothing else")
	}
	return words[0], nil
}
