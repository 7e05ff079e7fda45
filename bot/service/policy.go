package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"kvet/bot/review"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules/maintainers"
)

// ownersCache holds MAINTAINERS as the tree's HEAD has it, for a minute at a time.
type ownersCache struct {
	mu   sync.Mutex
	file *maintainers.File
	read time.Time
}

func (c *ownersCache) get(tree string) (*maintainers.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < time.Minute {
		return c.file, nil
	}
	r, err := repo.Open(tree)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	head, err := r.Resolve("HEAD")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tree, err)
	}
	if err := kbuild.CheckTree(head.Tree); err != nil {
		return nil, fmt.Errorf("%s: %w", tree, err)
	}
	file := review.Owners(head.Tree)
	if err := r.Err(); err != nil {
		return nil, err
	}
	c.file = file
	c.read = time.Now()
	return file, nil
}

// Policy returns the policy as it now stands. It fails the transaction if the tree cannot be read.
func (s *Service) Policy(tx *store.Tx) *policy.Policy {
	p, _ := s.loadPolicy(tx) // CheckPolicy has reported the mistakes in the configuration
	return p
}

func (s *Service) loadPolicy(tx *store.Tx) (*policy.Policy, error) {
	owners, err := s.owners.get(s.config.Tree)
	if err != nil {
		tx.Fail(err)
		owners = maintainers.Parse("", "")
	}
	var choices []policy.Choice
	for _, d := range tx.Decisions(store.SubsystemMode) {
		choices = append(choices, policy.Choice{Entry: d.About, Mode: policy.Mode(d.Value)})
	}
	var optedOut []string
	for _, d := range tx.Decisions(store.OptedOut) {
		optedOut = append(optedOut, d.About)
	}
	return policy.New(s.config, owners, choices, optedOut)
}

// CheckPolicy says what in the configuration does not fit the tree.
func (s *Service) CheckPolicy(ctx context.Context) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		_, err := s.loadPolicy(tx)
		tx.Fail(err)
	})
}
