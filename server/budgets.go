package server

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (s authorityService) GetBudgets(ctx context.Context, req *remitv1.GetBudgetsRequest) (*remitv1.GetBudgetsResponse, error) {
	asked := query.BudgetQuery{Grant: req.GetGrant(), ByAgent: req.GetByAgent()}
	if req.GetOnly() != nil {
		asked.Only = new(readMeter(req.GetOnly()))
	}
	uses, err := s.replica.Budgets.List(ctx, caller(ctx), asked)
	return &remitv1.GetBudgetsResponse{Budgets: each(uses, s.budgetUseProto)}, err
}

func (s *Server) budgetUseProto(u query.BudgetUse) *remitv1.BudgetUse {
	w := u.Window
	out := &remitv1.BudgetUse{
		Grant: u.Grant, Budget: s.budgetProto(u.Budget), Subject: u.Subject,
		Spent: u.Spent, Reserved: u.Reserved, Left: u.Left, RenewsAt: timeProto(u.Renews),
		Window: &remitv1.BudgetWindow{Grant: w.Grant, Counter: w.Budget, Subject: w.Subject, Since: timestamppb.New(w.Since), LastSlice: timestamppb.New(w.Until)},
		Shares: each(u.Shares, func(share query.Share) *remitv1.BudgetShare {
			return &remitv1.BudgetShare{Proposer: share.Proposer, Spent: share.Spent, Reserved: share.Reserved, Intents: share.Intents}
		}),
		Unattributed: u.Unattributed,
	}
	if grant := s.replica.Authority.Grant(u.Grant); grant != nil {
		out.Holder = s.replica.Authority.Canonical(grant.To)
		if grant.By != nil {
			out.DelegatedBy = s.replica.Authority.Canonical(grant.By.ID)
		}
	}
	return out
}

func readMeter(w *remitv1.BudgetWindow) authority.Meter {
	return authority.Meter{Grant: w.GetGrant(), Budget: w.GetCounter(), Subject: w.GetSubject()}
}

// readBudgetWindow gives nil if there is none.
func readBudgetWindow(w *remitv1.BudgetWindow) (window *ledger.BudgetWindow, err error) {
	switch {
	case w == nil:
	case w.GetGrant() == "" || w.GetCounter() == "" || !w.GetSince().IsValid() || !w.GetLastSlice().IsValid():
		err = refusal.InvalidField("budget", "it must be the window of a budget, as GetBudgets gives it")
	default:
		window = &ledger.BudgetWindow{Meter: readMeter(w), Since: w.GetSince().AsTime(), Until: w.GetLastSlice().AsTime()}
	}
	return window, err
}
