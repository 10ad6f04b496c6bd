package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Restore is a time that the ledger went back. Receipts from Since on may be lost.
type Restore struct {
	At       time.Time `json:"at"`
	Since    time.Time `json:"since"`
	Finished bool      `json:"finished"`
	// Unproven are the actions whose forgotten effects were not looked for.
	Unproven []string `json:"unproven,omitempty"`
}

// OwnerChange is a bundle or a token that the owner of the database put in place of the approvals that a rule asked for.
type OwnerChange struct {
	At      time.Time `json:"at"`
	Outcome string    `json:"outcome"`
	Subject string    `json:"subject"`
}

var errNoRestore = errors.New("only a restore does this, and the log records none before it")

// amendment reads a receipt of the authority chain.
func (r *reader) amendment(e *receipts.Entry) (err error) {
	switch e.Outcome {
	case "restored", "restore_finished":
		err = r.restore(e)
	case receipts.OutcomeBundleApplied, "token_created":
		err = r.change(e)
	}
	if err != nil {
		return err
	}
	return r.history.apply(e)
}

func (r *reader) restore(e *receipts.Entry) error {
	var terms Restore
	if len(e.Terms) > 0 {
		if err := json.Unmarshal(e.Terms, &terms); err != nil {
			return fmt.Errorf("reading its terms: %w", err)
		}
	}
	if e.Outcome == "restored" {
		r.findings.Restores = append(r.findings.Restores, Restore{At: e.Time, Since: terms.Since})
		return nil
	}
	if len(r.findings.Restores) == 0 {
		return errNoRestore
	}
	// A restore may be marked several times, and is finished once.
	for i, restore := range r.findings.Restores {
		if !restore.Finished {
			r.findings.Restores[i].Finished = true
			r.findings.Restores[i].Unproven = terms.Unproven
		}
	}
	return nil
}

// change holds a new bundle or token to the active bundle's rule, if it has one.
func (r *reader) change(e *receipts.Entry) error {
	if r.history.files == nil {
		return nil
	}
	active, err := r.history.bundle()
	if err != nil || active.Changes == nil {
		return err
	}
	action := authority.ApplyBundle
	resource := "bundle/" + e.Subject
	if e.Outcome != receipts.OutcomeBundleApplied {
		var token authority.Token
		if err := json.Unmarshal(e.Terms, &token); err != nil {
			return fmt.Errorf("reading its terms: %w", err)
		}
		if len(authority.Lineage(token.Principal)) > 1 {
			return nil // a sub-agent has only what was delegated to it
		}
		action = authority.CreateToken
		resource = "principal/" + token.Principal
	}
	s := r.open[e.Link]
	switch {
	case e.Actor == "":
		r.findings.ByOwner = append(r.findings.ByOwner, OwnerChange{At: e.Time, Outcome: e.Outcome, Subject: e.Subject})
	case s == nil && e.Link != "" && r.seen <= e.Position:
		// The intent may be among the receipts that this part of the log leaves out.
		r.findings.UncheckedChanges++
	case s == nil || s.enacted || s.Digest != e.Digest || s.Action != action || !slices.Contains(s.Resources, resource) || !s.had(active.Changes.Quorum):
		return fmt.Errorf("changes need %s, and it links to no intent that had that for %.200q", active.Changes, resource)
	default:
		s.enacted = true
	}
	return nil
}

// had reports whether the latest attempt was shown to have these approvals.
func (s *Story) had(quorum authority.Quorum) bool {
	for group, count := range quorum {
		if s.required[group] < count {
			return false
		}
	}
	return s.Attempts > 0
}
