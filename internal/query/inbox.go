package query

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
)

// InboxOrder says what comes first.
type InboxOrder int

// The orders.
const (
	Newest InboxOrder = iota
	Oldest
	Expiring
	Largest
)

// InboxFilter picks and orders what waits for an approver. An empty field picks all.
type InboxFilter struct {
	Order InboxOrder
	// Action is a pattern.
	Action string
	// Proposer also picks what its sub-agents proposed.
	Proposer string
}

// InboxPlace is where an intent stands in an order: by rank, and within a rank newest first. The zero value is the start.
type InboxPlace struct {
	Rank       float64
	ProposedAt time.Time
	ID         string
}

func (p InboxPlace) compare(o InboxPlace) int {
	return cmp.Or(cmp.Compare(p.Rank, o.Rank), o.ProposedAt.Compare(p.ProposedAt), cmp.Compare(o.ID, p.ID))
}

func (order InboxOrder) placeOf(in *intent.Intent) InboxPlace {
	place := InboxPlace{ProposedAt: in.ProposedAt, ID: in.ID}
	switch {
	case order == Oldest:
		place.Rank = float64(in.ProposedAt.UnixMicro())
	case order == Expiring:
		place.Rank = float64(in.Deadline.UnixMicro())
	case order == Largest && in.Amount == nil:
		place.Rank = 1
	case order == Largest:
		decimals, _ := in.Units.Decimals(in.Unit)
		place.Rank = -float64(*in.Amount) / math.Pow10(decimals)
	}
	return place
}

// Inbox is one page of what waits for an approver, with counts of the whole.
type Inbox struct {
	Page []intent.Intent
	// Batches is set on the first page.
	Batches []batches.Waiting
	// Next is zero on the last page.
	Next InboxPlace
	// Matching counts those that pass the filter. The rest count them all.
	Matching, Total      int
	ByAction, ByProposer map[string]int32
	// Incomplete says that the oldest were not looked at.
	Incomplete bool
}

// Inbox reads a page of the intents that wait for the caller's approval. Who may fill a seat cannot be
// asked in SQL, so it goes through all that await approval, and keeps only their places.
func (q *Intents) Inbox(ctx context.Context, caller authority.Actor, f InboxFilter, after InboxPlace, limit int) (Inbox, error) {
	who, err := q.authority.Identify(ctx, caller)
	if err := cmp.Or(err, refusal.CheckName("action", f.Action), refusal.CheckName("proposer", f.Proposer)); err != nil {
		return Inbox{}, err
	}
	box := Inbox{ByAction: map[string]int32{}, ByProposer: map[string]int32{}}
	f.Proposer = q.authority.Canonical(f.Proposer)
	var places []InboxPlace
	box.Incomplete, err = q.eachAwaiting(ctx, who, func(in *intent.Intent) bool {
		if !box.count(f, q.authority.Canonical(in.Proposer.ID), in.Action) {
			return true
		}
		if place := f.Order.placeOf(in); after.ID == "" || after.compare(place) < 0 {
			places = append(places, place)
		}
		if len(places) > 2*limit+queueChunk {
			places = firstPlaces(places, limit+1)
		}
		return true
	})
	if err != nil {
		return Inbox{}, err
	}
	if err := q.addBatches(ctx, who, f, after.ID == "", &box); err != nil {
		return Inbox{}, err
	}
	box.Page, box.Next, err = q.intentsAt(ctx, firstPlaces(places, limit+1), limit)
	return box, err
}

// count takes in an intent or a batch, and reports whether it passes the filter.
func (box *Inbox) count(f InboxFilter, proposer, action string) bool {
	box.Total++
	box.ByAction[action]++
	box.ByProposer[authority.Root(proposer)]++
	if (f.Action != "" && !authority.Match(f.Action, action)) || (f.Proposer != "" && !slices.Contains(authority.Lineage(proposer), f.Proposer)) {
		return false
	}
	box.Matching++
	return true
}

const maxInboxBatches = 100

// addBatches counts and orders each batch as its first member that waits for the caller.
func (q *Intents) addBatches(ctx context.Context, who access.Caller, f InboxFilter, list bool, box *Inbox) error {
	awaited, cut, err := q.batches.Awaiting(ctx, who, f.Action)
	box.Incomplete = box.Incomplete || cut
	awaited = slices.DeleteFunc(awaited, func(b batches.Awaited) bool {
		return !box.count(f, q.authority.Canonical(b.Member.Proposer.ID), b.Member.Action)
	})
	if err != nil || !list {
		return err
	}
	slices.SortFunc(awaited, func(a, b batches.Awaited) int {
		return f.Order.placeOfBatch(a.Member).compare(f.Order.placeOfBatch(b.Member))
	})
	for _, b := range awaited[:min(len(awaited), maxInboxBatches)] {
		waiting, err := q.batches.WaitingFor(ctx, who, b.ID)
		if err != nil && refusal.Of(err) == nil { // one damaged row must not hide the rest
			return err
		}
		if waiting.First != nil {
			box.Batches = append(box.Batches, waiting)
		}
	}
	return nil
}

func (order InboxOrder) placeOfBatch(member intent.Intent) InboxPlace {
	if member.Amount != nil {
		member.Amount = new(member.Batch.Totals[member.Unit])
	}
	return order.placeOf(&member)
}

func firstPlaces(places []InboxPlace, n int) []InboxPlace {
	slices.SortFunc(places, InboxPlace.compare)
	return places[:min(len(places), n)]
}

// intentsAt reads the first of these intents whole, as many as a page holds.
func (q *Intents) intentsAt(ctx context.Context, places []InboxPlace, limit int) (page []intent.Intent, next InboxPlace, err error) {
	size := 0
	for chunk := range slices.Chunk(places, chunkSize) {
		versions := map[string]int64{}
		for _, place := range chunk {
			versions[place.ID] = 0
		}
		found, err := q.ledger.SomeNewer(ctx, versions, len(chunk))
		if err != nil {
			return nil, next, err
		}
		for _, place := range chunk {
			if len(page) == limit || size > memory.MaxPage {
				return page, next, nil
			}
			next = place
			i := slices.IndexFunc(found, func(in intent.Intent) bool { return in.ID == place.ID })
			if i < 0 || found[i].State != intent.AwaitingApproval {
				continue // it has been decided meanwhile
			}
			if err := q.ledger.Complete(ctx, &found[i]); err != nil {
				return nil, next, err
			}
			page = append(page, found[i])
			size += found[i].Size()
		}
	}
	if len(places) > limit {
		return page, next, nil
	}
	return page, InboxPlace{}, nil
}
