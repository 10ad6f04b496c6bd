package freezes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// Preview is what would become of the intents that a freeze holds, if it alone were lifted now. It asks
// grants, approvals, authors, deadlines, budgets and business keys. It does not ask policy again, which a
// held intent does by itself under each new bundle.
type Preview struct {
	authority.FreezeOrder
	MayThaw                      bool
	Released, StillHeld, NotSent Count
}

// The bounds on the work for one answer.
const (
	maxIntents = 2000
	// maxPairs bounds intents times freezes.
	maxPairs = 20_000
	pageSize = 200
)

// Previews gives one for each freeze in force that the caller may know of, and says whether some waiting intents were not looked at.
func (s *Service) Previews(ctx context.Context, caller authority.Actor) (previews []Preview, incomplete bool, err error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, false, err
	}
	inForce := who.Freezes()
	if len(inForce) == 0 {
		return nil, false, nil
	}
	waiting, incomplete, err := s.holdable(ctx, who.Dealings().Patterns(), min(maxIntents, maxPairs/len(inForce)))
	if err != nil {
		return nil, false, err
	}
	authors, err := s.authorsOf(ctx, waiting, inForce)
	if err != nil {
		return nil, false, err
	}
	for i, freeze := range inForce {
		t := thaw{
			Service: s, who: who, now: s.Ledger.Now(), others: slices.Delete(slices.Clone(inForce), i, i+1),
			authors: authors, usage: authority.Usage{}, Preview: Preview{FreezeOrder: freeze, MayThaw: who.MayThaw(freeze)},
		}
		if err := t.rehearse(ctx, waiting); err != nil {
			return nil, false, err
		}
		previews = append(previews, t.Preview)
	}
	return previews, incomplete, nil
}

func (s *Service) holdable(ctx context.Context, actions []string, most int) (list []*intent.Intent, more bool, err error) {
	for after := (ledger.IntentCursor{}); ; {
		page, err := s.Ledger.Holdable(ctx, actions, after, pageSize)
		if err != nil {
			return nil, false, err
		}
		for _, in := range page {
			if len(list) == most {
				return list, true, nil
			}
			in.Result = nil
			list = append(list, &in)
			after = ledger.IntentCursor{ProposedAt: in.ProposedAt, ID: in.ID}
		}
		if len(page) < pageSize {
			return list, false, nil
		}
	}
}

// thaw is the rehearsal of one thaw.
type thaw struct {
	*Service
	Preview
	who    access.Caller
	others []authority.FreezeOrder
	now    time.Time
	// authors are those of each intent's evidence.
	authors map[string][]authority.Author
	// holders has the business keys that are taken, and usage the meters that have been read. Both
	// count what the rehearsal has released so far.
	holders map[string]string
	usage   authority.Usage
}

// rehearse lets the intents go oldest first. Replicas keep no such order, so where a budget has room for
// only some, others may be the ones that go.
func (t *thaw) rehearse(ctx context.Context, waiting []*intent.Intent) (err error) {
	var held []*intent.Intent
	var keys []string
	var charges []authority.Charge
	for _, in := range waiting {
		ruling := t.decide(in, []authority.FreezeOrder{t.FreezeOrder})
		if in.Unreadable == nil && t.isHeld(in, ruling) {
			held = append(held, in)
			keys = append(keys, in.BusinessKeys...)
			charges = append(charges, ruling.Charges...)
		}
	}
	if held == nil {
		return nil
	}
	t.holders, err = t.Ledger.KeyHolders(ctx, keys)
	if err != nil {
		return err
	}
	if err := t.read(ctx, charges); err != nil {
		return err
	}
	for _, in := range held {
		count, err := t.fate(ctx, in)
		if err != nil {
			return err
		}
		if t.who.MaySee(in) {
			count.add(in)
		} else if t.MayThaw {
			count.addUnseen()
		}
	}
	return nil
}

func (t *thaw) decide(in *intent.Intent, freezes []authority.FreezeOrder) authority.Ruling {
	ruling := t.Authority.DecideUnder(freezes, authority.Question{
		Request: in.Request, Proposer: in.Proposer, Executor: in.Executor, Approvers: in.Approvers(),
		Parties: in.Parties, ChargedGrants: in.ChargedGrants, Usage: t.usage,
	}, t.now)
	standing := t.Authority.JudgeAuthorsUnder(freezes, t.authors[in.ID], in.Request, t.now)
	if standing.Void != nil {
		ruling.Denied = append(ruling.Denied, *standing.Void)
	}
	ruling.Frozen = cmp.Or(ruling.Frozen, standing.Held)
	return ruling
}

// isHeld reports whether a freeze holds the intent, or an approval that it cannot do without.
func (t *thaw) isHeld(in *intent.Intent, r authority.Ruling) bool {
	return r.Frozen != nil || (r.FrozenApprovers != nil && !t.seats(in, r, r.Approvers))
}

func (t *thaw) seats(in *intent.Intent, r authority.Ruling, approvers []authority.Principal) bool {
	_, missing := authority.NewNeeds(in.Needs().Requirements(), r.BudgetApprovals).Seat(approvers, t.now.Sub(in.ProposedAt))
	return missing == nil
}

// fate says where an intent is counted. One that is released takes its business keys and its budget.
func (t *thaw) fate(ctx context.Context, in *intent.Intent) (*Count, error) {
	r, err := t.decideWithUsage(ctx, in)
	expired := !in.Deadline.IsZero() && !t.now.Before(in.Deadline)
	duplicate := in.State.Waiting() && slices.ContainsFunc(in.BusinessKeys, func(key string) bool { return t.holders[key] != "" && t.holders[key] != in.ID })
	switch {
	case err != nil:
		return nil, err
	case r.Denied != nil || expired || duplicate || in.Executor == nil || !t.seats(in, r, slices.Concat(r.Approvers, r.FrozenApprovers)):
		return &t.NotSent, nil
	case t.isHeld(in, r) || (t.Authority.Restoring() && !authority.BuiltIn(in.Action)):
		return &t.StillHeld, nil
	}
	for _, key := range in.BusinessKeys {
		t.holders[key] = in.ID
	}
	for _, c := range r.Charges {
		t.usage[c.Meter] = append(t.usage[c.Meter], authority.Bucket{Start: c.Bucket, Used: c.Amount})
	}
	return &t.Released, nil
}

// decideWithUsage reads further meters if a full budget passes the intent on to another grant.
func (t *thaw) decideWithUsage(ctx context.Context, in *intent.Intent) (authority.Ruling, error) {
	for {
		r := t.decide(in, t.others)
		unread := slices.DeleteFunc(slices.Clone(r.Charges), func(c authority.Charge) bool {
			_, read := t.usage[c.Meter]
			return read
		})
		if len(unread) == 0 {
			return r, nil
		}
		if err := t.read(ctx, unread); err != nil {
			return r, err
		}
	}
}

// read adds the charges' meters to usage, even those that are empty.
func (t *thaw) read(ctx context.Context, charges []authority.Charge) error {
	usage, err := t.Ledger.Usage(ctx, charges)
	for _, c := range charges {
		t.usage[c.Meter] = usage[c.Meter]
	}
	return err
}
