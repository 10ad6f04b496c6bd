package kernel

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/reconcile"
	"github.com/remit/remit/ledger"
)

// Breaks reads a page of the breaks that the caller may see, oldest first. A zero cursor means that it is the last.
func (k *Kernel) Breaks(ctx context.Context, caller authority.Actor, closedToo bool, after int64, limit int) ([]ledger.Break, int64, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return nil, 0, err
	}
	page, err := k.ledger.Breaks(ctx, closedToo, after, limit+1)
	if err != nil {
		return nil, 0, err
	}
	var next int64
	if len(page) > limit {
		page, next = page[:limit], page[limit-1].ID
	}
	subjects, err := k.breakSubjects(ctx, page)
	return slices.DeleteFunc(page, func(b ledger.Break) bool {
		return !ask(k, func(g *authority.Graph, now time.Time) bool { return maySeeBreak(g, p, subjects[b.ID], now) })
	}), next, err
}

// breakSubjects gives the intent that rights over each break are judged by. A record with no intent
// could be on any resource, so it takes a right over all of its action's.
func (k *Kernel) breakSubjects(ctx context.Context, breaks []ledger.Break) (map[int64]*intent.Intent, error) {
	ids := make([]string, len(breaks))
	for i, b := range breaks {
		ids[i] = b.IntentID
	}
	intents, err := k.intentsByID(ctx, ids)
	subjects := map[int64]*intent.Intent{}
	for _, b := range breaks {
		if subjects[b.ID] = intents[b.IntentID]; subjects[b.ID] == nil {
			subjects[b.ID] = &intent.Intent{Request: authority.Request{Action: b.Action, Resources: []string{"*"}}}
		}
	}
	return subjects, err
}

func maySeeBreak(g *authority.Graph, p authority.Principal, in *intent.Intent, now time.Time) bool {
	return g.SeesEverything(p, now) || g.May(p, authority.Inspect, in.Request, now) || g.May(p, authority.Resolve, in.Request, now)
}

// CloseBreak closes a break with a note, for someone who could resolve its intent. One that belongs to
// no action, such as an alarm of the log, takes an administrator.
func (k *Kernel) CloseBreak(ctx context.Context, caller authority.Actor, id int64, note string) (closed ledger.Break, err error) {
	if strings.TrimSpace(note) == "" {
		return closed, InvalidField("note", "it is required; say what you found and what was done")
	}
	if err := checkNote("note", note); err != nil {
		return closed, err
	}
	err = k.amendAfter(ctx, &caller, func(ctx context.Context) (func(*amender) error, error) {
		found, err := k.ledger.Breaks(ctx, true, id-1, 1)
		if err != nil {
			return nil, err
		}
		subjects, err := k.breakSubjects(ctx, found)
		return func(a *amender) error {
			in := subjects[id]
			if in == nil || !maySeeBreak(a.graph, a.by, in, a.now) {
				return fail(NotFound, BreakNotFound, "there is no break %d that %s may see", id, a.by.ID)
			}
			closed = found[0]
			return a.closeBreak(&closed, in, note)
		}, err
	})
	return closed, err
}

func (a *amender) closeBreak(b *ledger.Break, in *intent.Intent, note string) error {
	if b.Action == "" {
		if err := a.mustAdminister(); err != nil {
			return err
		}
	} else if why := a.graph.CannotJudge(a.by, authority.Resolve, in.Parties, in.Request, a.now); why != nil {
		return forbidden(*why)
	}
	if b.ClosedAt != nil {
		return nil
	}
	b.ClosedAt, b.ClosedBy, b.Note = &a.now, a.by.ID, note
	return a.recordBreak("break_closed", *b, note)
}

func (a *amender) recordBreak(outcome string, b ledger.Break, note string) (err error) {
	a.Breaks = append(a.Breaks, b)
	subject := b.Fingerprint
	if subject == "" {
		subject = strconv.FormatInt(b.ID, 10)
	}
	r := a.record(outcome, subject, note)
	r.Action, r.Link = b.Action, b.IntentID
	r.Terms, err = json.Marshal(map[string]string{"kind": b.Kind, "record": b.Record})
	return err
}

// openBreaks stores those of an action's findings that were not found before, and counts them.
func (k *Kernel) openBreaks(ctx context.Context, by *authority.Actor, def definition, found []reconcile.Break) (opened int, err error) {
	for chunk := range slices.Chunk(found, bulkSize) {
		fingerprints := make([]string, len(chunk))
		for i, b := range chunk {
			// By target, since several actions may list the same records.
			fingerprints[i] = hashOf(b.Kind, def.Target, b.Intent, b.Record)
		}
		var fresh []ledger.Break
		err := k.amendAfter(ctx, by, func(ctx context.Context) (func(*amender) error, error) {
			known, err := k.ledger.BreaksLike(ctx, fingerprints)
			return func(a *amender) error {
				for i, b := range chunk {
					if slices.ContainsFunc(known, func(old ledger.Break) bool { return old.Fingerprint == fingerprints[i] }) {
						continue
					}
					stored := ledger.Break{OpenedAt: a.now, Kind: b.Kind, IntentID: b.Intent, Action: def.Name, Record: b.Record, Message: b.Message, Fingerprint: fingerprints[i]}
					if err := a.recordBreak("break_opened", stored, ""); err != nil {
						return err
					}
				}
				fresh = a.Breaks
				return nil
			}, err
		})
		if err != nil {
			return opened, err
		}
		opened += len(fresh)
		for _, b := range fresh {
			k.log.Error("a break was opened", "action", b.Action, "intent", b.IntentID, "kind", b.Kind, "message", b.Message)
		}
	}
	return opened, nil
}
