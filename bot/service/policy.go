package service

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/review"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/config"
	"kvet/rules/maintainers"
)

// people is who is who in the kernel, as the tree's HEAD has it.
type people struct {
	owners *maintainers.File
	book   policy.AddressBook
}

// A peopleCache reads the tree once a minute.
type peopleCache struct {
	mu     sync.Mutex
	people *people
	read   time.Time
}

func (c *peopleCache) get(settings *config.Config) (*people, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < time.Minute {
		return c.people, nil
	}
	p, err := readPeople(settings)
	if err != nil {
		return nil, err
	}
	c.people = p
	c.read = time.Now()
	return p, nil
}

func readPeople(c *config.Config) (*people, error) {
	tree := c.Clone
	r, err := git.Open(tree)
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
	owners := review.Owners(head.Tree)
	book := policy.NewAddressBook(c, owners, string(head.Tree.Read(".mailmap")))
	return &people{owners: owners, book: book}, r.Err()
}

// loadPeople fails the transaction, and knows nobody, if the tree cannot be read.
func (s *Service) loadPeople(tx *store.Tx) *people {
	p, err := s.people.get(s.config)
	if err != nil {
		tx.Fail(err)
		return &people{owners: maintainers.Parse("", "")}
	}
	return p
}

// Policy returns the policy as it now stands. It fails the transaction if the tree cannot be read.
func (s *Service) Policy(tx *store.Tx) *policy.Policy {
	p, _ := s.loadPolicy(tx) // CheckPolicy has reported the mistakes in the configuration
	return p
}

func (s *Service) loadPolicy(tx *store.Tx) (*policy.Policy, error) {
	var choices []policy.Choice
	for _, d := range tx.Decisions(store.SubsystemMode) {
		choices = append(choices, policy.Choice{Entry: d.About, Mode: policy.Mode(d.Value)})
	}
	for _, d := range tx.Decisions(store.SubsystemRules) {
		choice := policy.Choice{Entry: d.About}
		for name := range strings.FieldsSeq(d.Value) {
			choice.Rules = append(choice.Rules, config.Word(name))
		}
		choices = append(choices, choice)
	}
	var optedOut []string
	for _, d := range tx.Decisions(store.OptedOut) {
		optedOut = append(optedOut, d.About)
	}
	return policy.New(s.config, s.loadPeople(tx).owners, choices, optedOut)
}

// CheckPolicy says what in the configuration does not fit the tree.
func (s *Service) CheckPolicy(ctx context.Context) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		_, err := s.loadPolicy(tx)
		tx.Fail(err)
	})
}
