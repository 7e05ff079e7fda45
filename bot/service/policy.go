package service

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"kvet/bot/blame"
	"kvet/bot/git"
	"kvet/bot/kbuild"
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

// A policyReader puts the policy together from the configuration, the commands in the store, and the tree.
type policyReader struct {
	config *config.Config
	mu     sync.Mutex
	people *people
	read   time.Time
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
	owners := blame.Owners(head.Tree)
	book := policy.NewAddressBook(c, owners, string(head.Tree.Read(".mailmap")))
	return &people{owners: owners, book: book}, r.Err()
}

// loadPeople reads the tree once a minute. If it cannot, it fails the transaction and knows nobody.
func (pr *policyReader) loadPeople(tx *store.Tx) *people {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	if time.Since(pr.read) < time.Minute {
		return pr.people
	}
	p, err := readPeople(pr.config)
	if err != nil {
		tx.Fail(err)
		return &people{owners: maintainers.Parse("", "")}
	}
	pr.people = p
	pr.read = time.Now()
	return p
}

// current returns the policy as it now stands. It fails the transaction if the tree cannot be read.
func (pr *policyReader) current(tx *store.Tx) *policy.Policy {
	p, _ := pr.loadPolicy(tx) // CheckPolicy has reported the mistakes in the configuration
	return p
}

func (pr *policyReader) loadPolicy(tx *store.Tx) (*policy.Policy, error) {
	var choices []policy.Choice
	for _, d := range tx.Decisions().Standing(store.SubsystemMode) {
		choices = append(choices, policy.Choice{Entry: d.About, Mode: policy.Mode(d.Value)})
	}
	for _, d := range tx.Decisions().Standing(store.SubsystemRules) {
		choice := policy.Choice{Entry: d.About}
		for name := range strings.FieldsSeq(d.Value) {
			choice.Rules = append(choice.Rules, config.Word(name))
		}
		choices = append(choices, choice)
	}
	var optedOut []string
	for _, d := range tx.Decisions().Standing(store.OptedOut) {
		optedOut = append(optedOut, d.About)
	}
	return policy.New(pr.config, pr.loadPeople(tx).owners, choices, optedOut)
}
