package tamper

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// checkIntents holds intents' rows to the ends of their chains, and the other tables to those rows. It
// returns the rows that can be believed.
func (s *search) checkIntents(ctx context.Context, i *ledger.Inspection, ids []string) (map[string]*ledger.InspectedIntent, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := i.Intents(ctx, ids)
	if err != nil {
		return nil, err
	}
	var holders []*ledger.InspectedIntent
	for _, id := range ids {
		in := rows[id]
		if what := s.wrongWithIntent(in); what != "" {
			s.note(Finding{Table: "intents", Key: id, What: what})
			delete(rows, id)
		} else if in.Understood {
			s.checkIndexes(in)
			holders = append(holders, in)
		}
	}
	return rows, s.checkHolders(ctx, i, holders)
}

func (s *search) wrongWithIntent(in *ledger.InspectedIntent) string {
	switch {
	case in == nil:
		return "the row is gone"
	case !in.Vouched && s.adoption == nil:
		return "no replica wrote the row as it is"
	case !in.Understood && !in.Vouched:
		return "the row cannot be read"
	case !in.Understood:
		return "" // a later release has written it
	case in.Last != ledger.Tip{Length: in.ReceiptCount, Hash: in.LastReceiptHash}:
		return "the row and its receipts end at different steps, so one of them is an old copy"
	}
	return ""
}

// checkIndexes looks at what only searches read. A wrong entry would hide the intent from them.
func (s *search) checkIndexes(in *ledger.InspectedIntent) {
	if !in.Findable {
		s.note(Finding{Table: "intents", Key: in.ID, What: "its columns for searches disagree with the rest"})
	}
	var content pin.Content
	if bytes.Contains(in.Content, []byte(`"fields":`)) || bytes.Contains(in.Content, []byte(`"evidence":`)) {
		var err error
		if content, err = pin.Open(in.Content, in.Digest); err != nil {
			return // the check of its receipt reports that
		}
	}
	if in.UnreadBytes == 0 && !in.IndexedAs(content.Fields) {
		s.note(Finding{Table: "intent_fields", Key: in.ID, What: "its words are not those of the intent's fields"})
	}
	if len(in.Content) > 0 && in.Cites != citation(content) {
		s.note(Finding{Table: "citations", Key: in.ID, What: "it is not the evidence that the intent cites"})
	}
}

// citation spells an intent's evidence as [ledger.InspectedIntent.Cites] does.
func citation(content pin.Content) string {
	var handles []string
	for _, slot := range slices.Sorted(maps.Keys(content.Evidence)) {
		if cited := content.Evidence[slot]; cited.Author != "" {
			handles = append(handles, cited.Handle)
		}
	}
	if handles == nil {
		return ""
	}
	return run.ID(handles[0]) + " " + strings.Join(handles, " ")
}

// checkHolders demands that each intent which may have acted still holds its business keys.
func (s *search) checkHolders(ctx context.Context, i *ledger.Inspection, intents []*ledger.InspectedIntent) error {
	intents = slices.DeleteFunc(intents, func(in *ledger.InspectedIntent) bool { return len(in.HeldKeys()) == 0 })
	if len(intents) == 0 {
		return nil
	}
	var keys []string
	for _, in := range intents {
		keys = append(keys, in.HeldKeys()...)
	}
	held, err := i.KeyRows(ctx, keys)
	if err != nil {
		return err
	}
	for _, in := range intents {
		for _, key := range in.HeldKeys() {
			switch holders := held[key]; {
			case slices.Contains(holders, in.ID):
			case len(holders) == 0:
				s.note(findingf("business_keys", key, "%s took it and the row is gone, so the same thing could be done twice", in.ID))
			default:
				s.note(findingf("business_keys", key, "%s took it and %s holds it now, so the same thing may have been done twice", in.ID, holders[0]))
			}
		}
	}
	return nil
}

// checkRuns is checkIntents for runs.
func (s *search) checkRuns(ctx context.Context, i *ledger.Inspection, ids []string) (map[string]*ledger.InspectedRun, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := i.Runs(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		what := ""
		switch r := rows[id]; {
		case r == nil:
			what = "the row is gone"
		case !r.Vouched && s.adoption == nil:
			what = "no replica wrote the row as it is"
		case r.Tip != r.Last:
			what = "the row and its receipts end at different steps, so one of them is an old copy"
		default:
			continue
		}
		s.note(Finding{Table: "runs", Key: id, What: what})
		delete(rows, id)
	}
	return rows, nil
}

// checkBatches is checkIntents for batches.
func (s *search) checkBatches(ctx context.Context, i *ledger.Inspection, ids []string) (map[string]*ledger.InspectedBatch, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := i.Batches(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		what := ""
		switch b := rows[id]; {
		case b == nil:
			what = "the row is gone"
		case !b.Vouched:
			what = "no replica wrote the row as it is"
		case !b.Understood: // a later release has written it
		case b.Last != ledger.Tip{Length: b.ReceiptCount, Hash: b.LastReceiptHash}:
			what = "the row and its receipts end at different steps, so one of them is an old copy"
		case !b.Findable:
			what = "its columns for searches disagree with the rest"
		default:
			continue
		}
		if what != "" {
			s.note(Finding{Table: "batches", Key: id, What: what})
		}
		delete(rows, id)
	}
	return rows, nil
}
