package server

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (s intentService) ListIntents(ctx context.Context, req *remitv1.ListIntentsRequest) (*remitv1.ListIntentsResponse, error) {
	size, after, pageErr := readPage[ledger.IntentCursor](req)
	search, searchErr := readSearch(req)
	if err := errors.Join(pageErr, searchErr); err != nil {
		return nil, err
	}
	found, err := s.replica.Intents.List(ctx, caller(ctx), search, after, size)
	if err != nil {
		return nil, err
	}
	intents, err := s.intentProtos(ctx, found.Intents)
	return &remitv1.ListIntentsResponse{
		Intents: intents, NextPageToken: pageToken(found.Next), Totals: totalsProto(found.Totals), FieldNames: found.FieldNames,
	}, err
}

var countings = map[remitv1.Counting]query.Counting{
	remitv1.Counting_COUNTING_UNSPECIFIED: query.CountNone,
	remitv1.Counting_COUNTING_QUICK:       query.CountQuick,
	remitv1.Counting_COUNTING_ALL:         query.CountAll,
}

func readSearch(req *remitv1.ListIntentsRequest) (query.Search, error) {
	counting, known := countings[req.GetCounting()]
	if !known {
		return query.Search{}, refusal.InvalidField("counting", "%v is not a way to count", req.GetCounting())
	}
	states, statesErr := readStates(req.GetStates())
	since, sinceErr := readTime("since", req.GetSince())
	until, untilErr := readTime("until", req.GetUntil())
	budget, budgetErr := readBudgetWindow(req.GetBudget())
	return query.Search{
		Filter: ledger.IntentFilter{
			States: states, Action: req.GetAction(), Resource: req.GetResource(), Field: req.GetField(),
			Party: req.GetPrincipal(), Approver: req.GetApprover(), Proposer: req.GetProposer(),
			Since: since, Until: until, ByEffect: req.GetByEffect(), MinAmount: req.MinAmount, MaxAmount: req.MaxAmount, Unit: req.GetUnit(),
		},
		Text: req.GetText(), AtLeast: req.GetAtLeast(), AtMost: req.GetAtMost(), Budget: budget, Counting: counting,
	}, errors.Join(statesErr, sinceErr, untilErr, budgetErr)
}

func totalsProto(t *query.Totals) *remitv1.Totals {
	if t == nil {
		return nil
	}
	sum := func(s query.Sum) *remitv1.Sum { return &remitv1.Sum{Intents: s.Intents, Amount: s.Amount} }
	return &remitv1.Totals{Intents: t.Intents, Partial: t.Partial, Units: each(t.Units, func(u query.UnitTotals) *remitv1.UnitTotals {
		return &remitv1.UnitTotals{Unit: u.Unit, Decimals: u.Decimals, TookEffect: sum(u.TookEffect), Open: sum(u.Open), NoEffect: sum(u.NoEffect)}
	})}
}
