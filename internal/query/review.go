package query

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/receipts"
)

// Review is an intent with what one principal needs to judge it.
type Review struct {
	Intent                       intent.Intent
	CannotApprove, CannotResolve *authority.Reason
	Approved                     bool
	// SeatOpen says that the principal's approval would fill a seat.
	SeatOpen bool
	// Oversees says that the principal may know what the intent would cost, and what would become of it.
	Oversees bool
	// Cautions are what is known against a waiting intent, though it does not stop it.
	Cautions    []intent.Reason
	Trail       *Trail
	Impacts     []Impact
	SameKey     []intent.Intent
	MoreSameKey bool
	// Challenge is set if the principal could fill a seat that must be signed for, with one of Passkeys.
	Challenge []byte
	Passkeys  []authority.Passkey
}

// Review reads an intent for whoever may see it.
func (q *Intents) Review(ctx context.Context, caller authority.Actor, id string) (r Review, err error) {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return r, err
	}
	r.Intent, err = who.Intent(ctx, id)
	if err != nil {
		return r, err
	}
	in := &r.Intent
	r.CannotApprove = who.CannotApprove(in)
	r.CannotResolve = who.CannotResolve(in)
	r.Approved = who.HasApproved(in)
	r.SeatOpen = who.IsAwaited(in)
	if in.State == intent.AwaitingApproval && r.CannotApprove == nil && in.Needs().WantsSignature(who.Principal, q.ledger.Now().Sub(in.ProposedAt)) {
		r.Challenge = who.Challenge(receipts.Approved{Intent: in.ID, Digest: in.Digest})
		r.Passkeys = who.SigningKeys()
	}
	r.Oversees = who.May(authority.Approve, in.Request) || who.May(authority.Inspect, in.Request)
	if in.State.Waiting() && r.Oversees {
		r.Impacts, err = q.impacts(ctx, in)
		if err != nil {
			return r, err
		}
	}
	r.SameKey, r.MoreSameKey, err = q.sameKey(ctx, who, in)
	if err == nil && in.State.Waiting() && r.Oversees {
		r.Cautions, err = q.cautions(ctx, in, r.SameKey)
	}
	if err == nil {
		r.Trail, err = q.trail(ctx, who, in)
	}
	return r, err
}

// StrayRecord cautions that the target has a record of the same thing, which Remit did not make.
const StrayRecord authority.Code = "STRAY_RECORD"

// cautions gives the latest rejection of each kind under the intent's business key, and any stray with that key.
func (q *Intents) cautions(ctx context.Context, in *intent.Intent, sameKey []intent.Intent) (list []intent.Reason, err error) {
	for _, other := range sameKey {
		if other.State != intent.Rejected || len(other.Reasons) == 0 {
			continue
		}
		if why := other.Reasons[0]; !slices.ContainsFunc(list, func(r intent.Reason) bool { return r.Code == why.Code }) {
			list = append(list, intent.Because(why.Code, "the same thing was asked for before: %s", intent.WithoutAdvice(why)))
		}
	}
	if len(in.BusinessKeys) == 0 {
		return list, nil
	}
	stray, err := q.ledger.StrayWithKey(ctx, in.BusinessKeys)
	if stray != 0 {
		list = append(list, intent.Because(StrayRecord, "the target already has a record of the same thing, which Remit did not make (break %d); this would be a second one", stray))
	}
	return list, err
}

const maxSameKey = 20

func (q *Intents) sameKey(ctx context.Context, who access.Caller, in *intent.Intent) (list []intent.Intent, more bool, err error) {
	if len(in.BusinessKeys) == 0 {
		return nil, false, nil
	}
	// One may be the intent itself, and one shows that there are more.
	found, err := q.ledger.SameKey(ctx, in.BusinessKeys[0], maxSameKey+2)
	others := 0
	size := 0
	for _, other := range found {
		if other.ID == in.ID {
			continue
		}
		holds := slices.Contains(other.HeldKeys(), in.BusinessKeys[0])
		full := others == maxSameKey || size > memory.MaxPage
		if !who.MaySee(&other) || !holds && full {
			more = true
			continue
		}
		if err := q.ledger.Complete(ctx, &other); err != nil {
			return nil, false, err
		}
		list = append(list, other)
		size += other.Size()
		if !holds {
			others++
		}
	}
	return list, more, err
}

// Impact is what an intent would take from one budget.
type Impact struct {
	BudgetUse
	Amount int64
}

// maxPayers bounds the grants that are found to have no room before one pays.
const maxPayers = 8

// impacts finds the grants that would pay now, or else the last that could if it had room.
func (q *Intents) impacts(ctx context.Context, in *intent.Intent) ([]Impact, error) {
	var charges, read []authority.Charge
	var used, reserved authority.Usage
	for range maxPayers {
		question := authority.Question{Request: in.Request, Proposer: in.Proposer, Executor: in.Executor, Usage: used}
		ruling := q.authority.Decide(question, q.ledger.Now())
		if ruling.Denied != nil {
			break
		}
		known := len(read)
		for _, c := range ruling.Charges {
			read = withBudgetOf(read, c)
		}
		charges = ruling.Charges
		if len(read) == known {
			break
		}
		var err error
		used, reserved, err = q.ledger.Spending(ctx, read)
		if err != nil {
			return nil, err
		}
	}
	return q.impactsOf(charges, used, reserved), nil
}

// Impacts says what some charges would take from their budgets.
func (q *Intents) Impacts(ctx context.Context, charges []authority.Charge) ([]Impact, error) {
	var budgets []authority.Charge
	for _, c := range charges {
		budgets = withBudgetOf(budgets, c)
	}
	if budgets == nil {
		return nil, nil
	}
	used, reserved, err := q.ledger.Spending(ctx, budgets)
	return q.impactsOf(charges, used, reserved), err
}

func withBudgetOf(budgets []authority.Charge, c authority.Charge) []authority.Charge {
	if slices.ContainsFunc(budgets, func(o authority.Charge) bool { return o.Grant == c.Grant && o.Budget == c.Budget }) {
		return budgets
	}
	return append(budgets, c)
}

func (q *Intents) impactsOf(charges []authority.Charge, used, reserved authority.Usage) (list []Impact) {
	now := q.ledger.Now()
	for _, c := range charges {
		grant := q.authority.Grant(c.Grant)
		if grant == nil {
			continue
		}
		for _, budget := range grant.Budgets {
			if budget.Key() == c.Budget {
				list = append(list, Impact{budgetUse(budget, c.Meter, used, reserved, now), c.Amount})
			}
		}
	}
	return oncePerPrincipal(q.authority, list, func(i *Impact) *BudgetUse { return &i.BudgetUse })
}
