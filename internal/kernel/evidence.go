package kernel

import (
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
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// EvidenceUnreadable holds an intent whose run cannot be read back from the ledger.
const EvidenceUnreadable authority.Code = "EVIDENCE_UNREADABLE"

const maxSlots = 100

func readEvidence(handles map[string]string) (map[string]pin.Cited, error) {
	if len(handles) > maxSlots {
		return nil, InvalidField("evidence", "it has %d slots and the limit is %d", len(handles), maxSlots)
	}
	var cited map[string]pin.Cited
	for slot, handle := range handles {
		if err := errors.Join(checkName("evidence", slot), checkName("evidence."+slot, handle)); err != nil {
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
	demand := t.edition.bundle.Evidence[asked.Action]
	for slot := range asked.Evidence {
		if demand == nil {
			return InvalidField("evidence", "%s demands none; leave it out", asked.Action)
		}
		if !slices.Contains(demand.Slots, slot) {
			return InvalidField("evidence."+slot, "%s has no such slot; it has %s", asked.Action, strings.Join(demand.Slots, ", "))
		}
	}
	return nil
}

// weigh checks an intent's evidence as the active bundle demands it, and gives what policy sees of it.
// If it does not hold, weigh says why in the decision and returns false.
func (t *turn) weigh(ctx context.Context, d *intent.Decision, instance *action.Instance, now time.Time) (exhibits json.RawMessage, holds bool, err error) {
	demand := t.edition.bundle.Evidence[t.in.Action]
	if demand == nil {
		return nil, true, nil
	}
	citation := run.Citation{Demand: *demand, Proposer: t.in.Proposer.ID, Handles: map[string]string{}, Agrees: agreement(ctx, d, instance)}
	for slot, cited := range t.content.Evidence {
		citation.Handles[slot] = cited.Handle
	}
	if citation.Subject, err = instance.Subject(ctx); err != nil {
		d.Unfinished = new(intent.Because(intent.PolicyError, "the action's evidence could not be evaluated, so an operator must mend it: %v", err))
		return nil, false, nil
	}
	verdict, seen, err := t.k.judge(ctx, t.edition.bundle, citation, now)
	if ledger.Failed(err) {
		return nil, false, err
	} else if err != nil {
		d.Unfinished = new(intent.Because(EvidenceUnreadable, "an operator must look at the evidence's run: %v", err))
		return nil, false, nil
	}
	exhibits = t.exhibit(d, verdict, citation.Run(), seen, now)
	for _, refusal := range verdict.Refusals {
		if d.Unfinished == nil || refusal.Code != run.EvidenceDisagrees {
			d.Denied = append(d.Denied, intent.Because(authority.Code(refusal.Code), "%s", refusal.Message))
		}
	}
	return exhibits, len(verdict.Refusals) == 0, nil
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

// judge checks a citation against the latest state of its run, and says how many events that had.
func (k *Kernel) judge(ctx context.Context, active *bundle.Bundle, citation run.Citation, now time.Time) (verdict run.Verdict, seen int64, err error) {
	err = ledger.ErrNotFound
	if runPattern.MatchString(citation.Run()) {
		err = k.exchange.Read(ctx, "", citation.Run(), func(h *exchange.Held) error {
			if h.Bundle != active.Digest {
				pinned, err := k.bundle(ctx, h.Bundle)
				if err != nil {
					return err
				}
				citation.Outdated = !active.SameTopology(pinned, h.Topology)
			}
			verdict, seen = citation.Check(h.Run, now), int64(len(h.Events()))
			return nil
		})
	}
	if errors.Is(err, ledger.ErrNotFound) {
		return citation.Check(nil, now), 0, nil
	}
	return verdict, seen, err
}

// exhibit ties the decision to the run as it was seen, and a new intent to what it cites.
func (t *turn) exhibit(d *intent.Decision, verdict run.Verdict, id string, seen int64, now time.Time) json.RawMessage {
	if len(verdict.Cited) == 0 {
		return nil
	}
	d.Cites = &intent.Cites{Run: id, EventsSeen: seen}
	if until := verdict.Until; !until.IsZero() && (d.Ruling.Until.IsZero() || until.Before(d.Ruling.Until)) {
		d.Ruling.Until = until
	}
	exhibits, pinned := map[string]action.Exhibit{}, maps.Clone(t.content.Evidence)
	for _, slot := range slices.Sorted(maps.Keys(verdict.Cited)) {
		m := verdict.Cited[slot]
		d.Cites.Handles = append(d.Cites.Handles, m.Handle)
		exhibits[slot] = action.Exhibit{Artefact: m.Summary, Author: m.Author, Handle: m.Handle, Run: id, Age: int64(max(now.Sub(m.Oldest), 0) / time.Second)}
		pinned[slot] = pin.Cited{Handle: m.Handle, Author: m.Author, At: m.At, Oldest: m.Oldest, Digest: m.Digest, Summary: m.Summary}
	}
	if t.in.Version == 0 {
		t.content.Evidence = pinned
	}
	encoded, _ := json.Marshal(exhibits) // strings, numbers and summaries that have been parsed
	return encoded
}
