package audit_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/remit/remit/internal/audit"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var underARule = tb.File("changes.yaml", `
changes: {approvals: {group: security, count: 2}}
principals:
  ann: {kind: human, groups: [security]}
  bob: {kind: human, groups: [security]}
grants:
  approve-changes: {to: "group:security", rights: [approve], actions: [remit.*], resources: ["*"]}
`)

// padded makes a bundle that fills a chunk of an export, so that a test can act between two of its reads.
func padded(letter string) tb.Edit {
	return tb.File("data/padding.json", `"`+strings.Repeat(letter, 600_000)+`"`)
}

// race is an installation in which things happen while it is exported.
type race struct {
	*tb.Bed
	t *testing.T
}

func (r race) proposeBundle(letter string) *remitv1.Intent {
	request := &remitv1.ApplyBundleRequest{Files: tb.Bundle(r.t, underARule, padded(letter))}
	return must(r.As("operator").Authority.ApplyBundle(r.t.Context(), request)).GetIntent()
}

func (r race) approve(in *remitv1.Intent) {
	r.As("ann").Approve(in)
	r.As("bob").Approve(in)
	r.As("operator").Await(in.GetId(), remitv1.State_STATE_SUCCEEDED)
}

func (r race) erase(in *remitv1.Intent) {
	must(r.As("operator").Audit.Erase(r.t.Context(), &remitv1.EraseRequest{IntentId: in.GetId(), Note: "asked"}))
}

// export calls each of the events after one chunk, in turn.
func (r race) export(scope audit.Scope, events ...func()) (findings audit.Findings, laterCheckpoints int) {
	r.t.Helper()
	_, log := openLog(r.t, r.DatabaseURL, r.Keys)
	var file []byte
	must(0, log.Export(r.t.Context(), scope, func(c audit.Chunk) error {
		if len(events) > 0 {
			events[0]()
			events = events[1:]
		}
		file = append(file, c.Data...)
		return nil
	}))
	findings, _, err := verify(r.t, r.Bed, file, nil)
	if err != nil || findings.Erased == 0 {
		r.t.Fatalf("%v; %+v", err, findings)
	}
	return findings, bytes.Count(file, []byte(`{"later":`))
}

func newRace(t *testing.T) (r race, last *remitv1.Intent) {
	t.Parallel()
	r = race{tb.New(t, tb.Options{}, underARule, padded("a")), t}
	// These put what follows into another tile, which is read after the first chunk has left.
	pay("a", 70, r.Replica)
	return r, r.As("payer").Execute(tb.Payment("last", 1))
}

func TestAnErasureAndAnApprovedChangeOvertakeAnExport(t *testing.T) {
	t.Run("the change was waiting", func(t *testing.T) {
		r, last := newRace(t)
		change := r.proposeBundle("b")
		found, _ := r.export(audit.Scope{}, func() {
			r.approve(change)
			r.erase(last)
		})
		if !found.Complete || found.UncheckedChanges != 0 || found.Approvals != 2 {
			t.Errorf("%+v", found)
		}
	})
	t.Run("the change came after the checkpoint", func(t *testing.T) {
		r, last := newRace(t)
		found, _ := r.export(audit.Scope{}, func() {
			r.approve(r.proposeBundle("b"))
			r.erase(last)
		})
		if found.UncheckedChanges != 0 || found.Approvals != 2 {
			t.Errorf("%+v", found)
		}
	})
	t.Run("a period holds the waiting change", func(t *testing.T) {
		r, last := newRace(t)
		change := r.proposeBundle("b")
		found, _ := r.export(audit.Scope{Since: last.GetProposedAt().AsTime()}, func() {
			r.approve(change)
			r.erase(last)
		})
		if found.UncheckedChanges != 0 {
			t.Errorf("%+v", found)
		}
	})
	t.Run("the export is of another intent", func(t *testing.T) {
		r, last := newRace(t)
		change := r.proposeBundle("b")
		found, _ := r.export(audit.Scope{Intents: []string{last.GetId()}}, func() {
			r.approve(change)
			r.erase(last)
		})
		if found.UncheckedChanges != 1 {
			t.Errorf("%+v", found)
		}
	})
	t.Run("a token's approvals come before two different later checkpoints", func(t *testing.T) {
		r, last := newRace(t)
		var change, token *remitv1.Intent
		found, later := r.export(audit.Scope{}, func() {
			r.erase(last)
			r.approve(r.proposeBundle("b"))
			// Bundle b fills the second chunk, and this change is read after it.
			pay("b", 70, r.Replica)
			change = r.proposeBundle("c")
			r.approve(change)
			token = must(r.As("operator").Authority.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "stranger"})).GetIntent()
			r.As("ann").Approve(token)
		}, func() {
			r.As("bob").Approve(token)
			r.As("operator").Await(token.GetId(), remitv1.State_STATE_SUCCEEDED)
			r.erase(change)
		})
		if found.UncheckedChanges != 1 || later != 2 {
			t.Errorf("%d later checkpoints; %+v", later, found)
		}
	})
}
