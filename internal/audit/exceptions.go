package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/ledger"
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

// amendment reads a receipt of the authority chain. What it says counts from here on, even if it is a fault.
func (r *reader) amendment(e *receipts.Entry) (err error) {
	if r.history.withheld {
		return errors.New("the export says that it withholds the authority chain")
	}
	if r.Then != nil && e.Time.After(r.At) {
		r.showAuthority(r.Then)
		r.Then = nil
	}
	r.findings.AuthorityUntil = e.Time
	switch e.Outcome {
	case chronicle.Restored, chronicle.RestoreFinished:
		err = r.restore(e)
	case receipts.OutcomeBundleApplied, chronicle.TokenCreated:
		err = r.change(e)
	case chronicle.PasskeyEnrolled:
		err = r.enrolment(e)
	case chronicle.PasskeyConfirmed:
		err = cmp.Or(r.confirmation(e), r.change(e))
	case chronicle.Exported:
		err = r.exported(e)
	case chronicle.Acknowledged:
		err = r.findings.acknowledge(e)
	case chronicle.Adopted:
		r.findings.Adopted = append(r.findings.Adopted, e.Time)
	case chronicle.BreakOpened:
		if terms, _ := chronicle.Terms[chronicle.Break](&e.Receipt); terms.Kind == ledger.BreakTampered && r.books != nil {
			r.findings.Tampered = append(r.findings.Tampered, e.Time)
		}
	}
	return cmp.Or(ifJudgeable(err), r.history.apply(e))
}

func (r *reader) enrolment(e *receipts.Entry) error {
	key, err := chronicle.Terms[authority.Passkey](&e.Receipt)
	_, known := r.history.graph.Passkey(key.Fingerprint)
	if err == nil && (known || key.Principal != e.Actor || key.Fingerprint != ids.Passkey(key.Principal, key.Site, key.PublicKey)) {
		return errors.New("its passkey is not new, is not its actor's, or has another fingerprint")
	}
	return err
}

func (r *reader) confirmation(e *receipts.Entry) error {
	if _, err := r.history.bundle(); err != nil {
		return err
	}
	graph := r.history.graph
	key, known := graph.Passkey(e.Subject)
	by, gone := graph.Principal(actor(&e.Receipt), e.Time)
	if !known || gone != nil || by.ID == key.Principal || !graph.Administers(by, e.Time) {
		return errors.New("only an administrator other than its owner can confirm a passkey, and only one that was enrolled")
	}
	return nil
}

func (r *reader) restore(e *receipts.Entry) error {
	var terms Restore
	if len(e.Terms) > 0 {
		if err := json.Unmarshal(e.Terms, &terms); err != nil {
			return fmt.Errorf("reading its terms: %w", err)
		}
	}
	if e.Outcome == chronicle.Restored {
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

// change holds a new bundle, token or passkey to the active bundle's rule, if it has one.
func (r *reader) change(e *receipts.Entry) error {
	if r.history.chain.Bundle == "" {
		return nil
	}
	active, err := r.history.bundle()
	if err != nil || active.Changes == nil {
		return err
	}
	action := authority.ApplyBundle
	resource := "bundle/" + e.Subject
	if e.Outcome == chronicle.PasskeyConfirmed {
		action = authority.ConfirmPasskey
		resource = "passkey/" + e.Subject
	}
	if e.Outcome == chronicle.TokenCreated {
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
	if action == authority.ApplyBundle && s != nil && !slices.Contains(s.Resources, resource) {
		part, err := r.history.partResource(active, e)
		if err != nil {
			return err
		}
		resource = cmp.Or(part, resource)
	}
	switch {
	case e.Actor == "":
		r.findings.ByOwner = append(r.findings.ByOwner, OwnerChange{At: e.Time, Outcome: e.Outcome, Subject: e.Subject})
	case s == nil && e.Link != "" && !r.whole:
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
