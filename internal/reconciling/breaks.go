package reconciling

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/reconcile"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/ledger"
)

// Breaks reads a page of the breaks that the caller may see, oldest first. A zero cursor means that it is the last.
func (s *Service) Breaks(ctx context.Context, caller authority.Actor, closedToo bool, after int64, limit int) ([]ledger.Break, int64, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, 0, err
	}
	page, err := s.Ledger.Breaks(ctx, closedToo, after, limit+1)
	if err != nil {
		return nil, 0, err
	}
	var next int64
	if len(page) > limit {
		page, next = page[:limit], page[limit-1].ID
	}
	subjects, err := s.breakSubjects(ctx, page)
	if err != nil {
		return nil, 0, err
	}
	page = slices.DeleteFunc(page, func(b ledger.Break) bool { return !who.MaySeeBreak(subjects[b.ID].Request) })
	for i, b := range page {
		if member := subjects[b.ID].Batch; member != nil {
			page[i].BatchID = member.ID
		}
		if err := s.hideOtherTeams(ctx, who, &page[i], subjects[b.ID]); err != nil {
			return nil, 0, err
		}
	}
	return page, next, nil
}

// hideOtherTeams rewords a break that lists the members of a batch, if some are of a team that the caller has nothing to do with.
func (s *Service) hideOtherTeams(ctx context.Context, who access.Caller, b *ledger.Break, in *intent.Intent) error {
	if b.Kind != batch.BreakLeftStanding || in.Batch == nil {
		return nil
	}
	foreign, err := s.Batches.HasForeign(ctx, who, in.Batch.ID)
	if foreign || err != nil {
		b.Message = "batch " + in.Batch.ID + " is PARTIAL: this member could not be undone"
	}
	return err
}

// breakSubjects gives the intent that rights over each break are judged by. A record with no intent
// could be on any resource, so it takes a right over all of its action's.
func (s *Service) breakSubjects(ctx context.Context, breaks []ledger.Break) (map[int64]*intent.Intent, error) {
	intentIDs := make([]string, len(breaks))
	for i, b := range breaks {
		intentIDs[i] = b.IntentID
	}
	intents, err := s.intentsByID(ctx, intentIDs)
	subjects := map[int64]*intent.Intent{}
	for _, b := range breaks {
		subjects[b.ID] = intents[b.IntentID]
		if subjects[b.ID] == nil {
			subjects[b.ID] = &intent.Intent{Request: authority.Request{Action: b.Action, Resources: []string{"*"}}}
		}
	}
	return subjects, err
}

// CloseBreak closes a break with a note, for someone who could resolve its intent. One that belongs to
// no action, such as an alarm of the log, takes an administrator. It records nothing if the break is closed.
func (s *Service) CloseBreak(ctx context.Context, caller authority.Actor, id int64, note string) (closed ledger.Break, recorded bool, err error) {
	if strings.TrimSpace(note) == "" {
		return closed, false, refusal.InvalidField("note", "it is required; say what you found and what was done")
	}
	if err := refusal.CheckNote("note", note); err != nil {
		return closed, false, err
	}
	var in *intent.Intent
	err = s.Authority.ReadAndAmend(ctx, &caller, func(ctx context.Context) (access.Decision, error) {
		found, err := s.Ledger.Breaks(ctx, true, id-1, 1)
		if err != nil {
			return nil, err
		}
		subjects, err := s.breakSubjects(ctx, found)
		return func(a *access.Amendment) error {
			in = subjects[id]
			if in == nil || !a.Graph.MaySeeBreak(a.By, in.Request, a.Now) {
				return refusal.New(refusal.NotFound, refusal.BreakNotFound, "there is no break %d that %s may see", id, a.By.ID)
			}
			closed = found[0]
			recorded = closed.ClosedAt == nil
			return closeBreak(a, &closed, in, note)
		}, err
	})
	if err != nil {
		return closed, recorded, err
	}
	who, err := s.Authority.Caller(caller)
	if err != nil {
		closed.Message = ""
		return closed, recorded, nil //nolint:nilerr // it is closed, although the caller no longer counts
	}
	_ = s.hideOtherTeams(ctx, who, &closed, in) // it hides them if it cannot tell
	return closed, recorded, nil
}

func closeBreak(a *access.Amendment, b *ledger.Break, in *intent.Intent, note string) error {
	if b.Action == "" {
		if err := a.MustAdminister(); err != nil {
			return err
		}
	} else if why := a.Graph.CannotJudge(a.By, authority.Resolve, in.Parties, in.Request, a.Now); why != nil {
		return access.Forbid(why)
	}
	if b.ClosedAt != nil {
		return nil
	}
	b.ClosedAt = &a.Now
	b.ClosedBy = a.By.ID
	b.Note = note
	return recordBreak(a, chronicle.BreakClosed, *b, note)
}

func recordBreak(a *access.Amendment, outcome string, b ledger.Break, note string) (err error) {
	a.Breaks = append(a.Breaks, b)
	subject := b.Fingerprint
	if subject == "" {
		subject = strconv.FormatInt(b.ID, 10)
	}
	r := a.Record(outcome, subject, note)
	r.Action = b.Action
	r.Link = b.IntentID
	r.Terms, err = json.Marshal(chronicle.Break{Kind: b.Kind, Record: b.Record})
	return err
}

// openBreaks stores those of an action's findings that were not found before, and counts them.
func (s *Service) openBreaks(ctx context.Context, by *authority.Actor, def targets.Definition, found []reconcile.Break) (opened int, err error) {
	for chunk := range slices.Chunk(found, bulkSize) {
		fingerprints := make([]string, len(chunk))
		for i, b := range chunk {
			// By target, since several actions may list the same records.
			fingerprints[i] = ids.Hash(b.Kind, def.Target, b.Intent, b.Record)
		}
		var fresh, lacking []ledger.Break
		err := s.Authority.ReadAndAmend(ctx, by, func(ctx context.Context) (access.Decision, error) {
			known, err := s.Ledger.BreaksLike(ctx, fingerprints)
			return func(a *access.Amendment) error {
				for i, b := range chunk {
					stray := strayRecord(def.Name, b.Stray, a.Active.Units)
					if at := slices.IndexFunc(known, func(old ledger.Break) bool { return old.Fingerprint == fingerprints[i] }); at >= 0 {
						// Release 1 kept no records, and a long list has room for only some.
						if old := known[at]; stray != nil && old.Stray == nil && old.ClosedAt == nil {
							lacking = append(lacking, ledger.Break{ID: old.ID, Stray: stray})
						}
						continue
					}
					stored := ledger.Break{
						OpenedAt: a.Now, Kind: b.Kind, IntentID: b.Intent, Action: def.Name, Record: b.Record, Message: b.Message,
						Fingerprint: fingerprints[i], Stray: stray,
					}
					if err := recordBreak(a, chronicle.BreakOpened, stored, ""); err != nil {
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
			s.Jobs.Log.Error("a break was opened", "action", b.Action, "intent", b.IntentID, "kind", b.Kind, "message", b.Message)
		}
		if err := s.Ledger.KeepStrays(ctx, lacking); err != nil {
			return opened, err
		}
	}
	return opened, nil
}
