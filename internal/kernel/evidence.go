package kernel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// EvidenceUnreadable holds an intent whose run cannot be read back from the ledger.
const EvidenceUnreadable authority.Code = "EVIDENCE_UNREADABLE"

const maxSlots = 100

func readEvidence(handles map[string]string) (map[string]pin.Cited, error) {
	if len(handles) > maxSlots {
		return nil, refusal.InvalidField("evidence", "it has %d slots and the limit is %d", len(handles), maxSlots)
	}
	var cited map[string]pin.Cited
	for slot, handle := range handles {
		if err := errors.Join(refusal.CheckName("evidence", slot), refusal.CheckName("evidence."+slot, handle)); err != nil {
			return nil, err
		}
		if cited == nil {
			cited = map[string]pin.Cited{}
		}
		cited[slot] = pin.Cited{Handle: handle}
	}
	return cited, nil
}

// checkSlots refuses evidence that nothing would check, which an approver could take for checked.
func (t *turn) checkSlots(asked pin.Content) error {
	demand := t.active.Bundle.Evidence[asked.Action]
	for slot := range asked.Evidence {
		if demand == nil {
			return refusal.InvalidField("evidence", "%s demands none; leave it out", asked.Action)
		}
		if !slices.Contains(demand.Slots, slot) {
			return refusal.InvalidField("evidence."+slot, "%s has no such slot; it has %s", asked.Action, strings.Join(demand.Slots, ", "))
		}
	}
	return nil
}

// checkEvidence checks an intent's evidence as the active bundle demands it, and gives what policy sees of it.
// If it does not hold, checkEvidence says why in the decision and returns false.
func (t *turn) checkEvidence(ctx context.Context, d *intent.Decision, instance *action.Instance, now time.Time) (exhibits json.RawMessage, holds bool, err error) {
	demand := t.active.Bundle.Evidence[t.in.Action]
	if demand == nil {
		return nil, true, nil
	}
	citation := run.Citation{Demand: *demand, Proposer: t.in.Proposer.ID, Handles: map[string]string{}, Agrees: agreement(ctx, d, instance)}
	for slot, cited := range t.content.Evidence {
		citation.Handles[slot] = cited.Handle
	}
	citation.Subject, err = instance.Subject(ctx)
	if err != nil {
		d.Unfinished = new(intent.Because(intent.PolicyError, "the action's evidence could not be evaluated, so an operator must mend it: %v", err))
		return nil, false, nil
	}
	verdict, seen, err := t.k.Runs.Judge(ctx, t.active.Bundle, citation, now)
	if ledger.Failed(err) {
		return nil, false, err
	} else if err != nil {
		d.Unfinished = new(intent.Because(EvidenceUnreadable, "an operator must look at the evidence's run: %v", err))
		return nil, false, nil
	}
	exhibits = t.cite(d, citation, verdict, seen, now)
	for _, refused := range verdict.Refusals {
		if d.Unfinished == nil || refused.Code != run.EvidenceDisagrees {
			d.Denied = append(d.Denied, intent.Because(authority.Code(refused.Code), "%s", refused.Message))
		}
	}
	counts := t.checkAuthors(d, verdict.Authors, now)
	return exhibits, counts && len(verdict.Refusals) == 0, nil
}

// checkAuthors reports whether what the authors wrote still counts, and has a freeze of one hold the intent.
// The copy of authority is no older than the one that the commit is guarded by.
func (t *turn) checkAuthors(d *intent.Decision, authors []authority.Author, now time.Time) bool {
	standing := t.k.Authority.JudgeAuthors(authors, t.in.Request, now)
	if standing.Void != nil {
		d.Denied = append(d.Denied, *standing.Void)
		return false
	}
	d.Ruling.Frozen = cmp.Or(d.Ruling.Frozen, standing.Held)
	return true
}

// agreement evaluates a slot's condition. As with policy, an error never allows, and holds an intent that was accepted.
func agreement(ctx context.Context, d *intent.Decision, instance *action.Instance) func(string, *run.Message) error {
	return func(slot string, m *run.Message) error {
		agrees, condition, err := instance.Agrees(ctx, slot, m.Summary)
		switch {
		case err != nil:
			d.Unfinished = new(intent.Because(intent.PolicyError, "evidence %s: %s could not be evaluated: %v", slot, condition, err))
			return err
		case !agrees:
			return fmt.Errorf("%s does not hold", condition)
		}
		return nil
	}
}

// cite ties the decision to the run as it was seen, and a new intent to what it cites.
func (t *turn) cite(d *intent.Decision, citation run.Citation, verdict run.Verdict, seen int64, now time.Time) json.RawMessage {
	if len(verdict.Cited) == 0 {
		return nil
	}
	d.Cites = &intent.Cites{Run: citation.Run(), EventsSeen: seen}
	if until := verdict.Until; !until.IsZero() && (d.Ruling.Until.IsZero() || until.Before(d.Ruling.Until)) {
		d.Ruling.Until = until
	}
	exhibits := map[string]action.Exhibit{}
	pinned := maps.Clone(t.content.Evidence)
	for _, slot := range slices.Sorted(maps.Keys(verdict.Cited)) {
		m := verdict.Cited[slot]
		d.Cites.Handles = append(d.Cites.Handles, m.Handle)
		exhibit := action.Exhibit{Artefact: m.Summary, Author: m.Author, Handle: m.Handle, Run: d.Cites.Run, Age: int64(max(now.Sub(m.Oldest), 0) / time.Second)}
		if slices.Contains(citation.Demand.MayBeIncomplete, slot) {
			exhibit.Incomplete = new(verdict.Gaps[slot] != nil)
		}
		exhibits[slot] = exhibit
		pinned[slot] = pin.Cited{Handle: m.Handle, Author: m.Author, At: m.At, Oldest: m.Oldest, Digest: m.Digest, Summary: m.Summary, Gaps: verdict.Gaps[slot]}
	}
	if t.in.Version == 0 {
		t.content.Evidence = pinned
		t.content.Dormant = verdict.Dormant
	}
	encoded, _ := json.Marshal(exhibits) // strings, numbers and summaries that have been parsed
	return encoded
}
