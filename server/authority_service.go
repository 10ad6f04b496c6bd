package server

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/query"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type authorityService struct {
	remitv1.UnsafeAuthorityServiceServer
	*Server
}

func (s authorityService) ListGrants(ctx context.Context, req *remitv1.ListGrantsRequest) (*remitv1.ListGrantsResponse, error) {
	size, after, err := readPage[string](req)
	if err != nil {
		return nil, err
	}
	grants, freezes, err := s.replica.Access.Grants(ctx, caller(ctx), authority.GrantFilter{
		Principal: req.GetPrincipal(), Action: req.GetAction(), Resource: req.GetResource(), IncludeDead: req.GetIncludeDead(), After: after,
	}, size+1)
	grants, next := cutPage(grants, size, func(g authority.GrantStatus) string { return g.Name })
	return &remitv1.ListGrantsResponse{Grants: each(grants, s.grantProto), NextPageToken: next, Freezes: each(freezes, freezeProto)}, err
}

func (s authorityService) Delegate(ctx context.Context, req *remitv1.DelegateRequest) (*remitv1.DelegateResponse, error) {
	d, err := readDelegation(req)
	if err != nil {
		return nil, err
	}
	d.VouchedUntil = session(ctx).Vouched
	grant, issued, err := s.replica.Access.Delegate(ctx, caller(ctx), d, req.GetNewPrincipal())
	return &remitv1.DelegateResponse{Grant: s.grantProto(authority.GrantStatus{Grant: grant}), Token: issued.Secret, TokenId: issued.ID}, err
}

func (s authorityService) RevokeGrant(ctx context.Context, req *remitv1.RevokeGrantRequest) (*remitv1.RevokeGrantResponse, error) {
	return &remitv1.RevokeGrantResponse{}, s.replica.Access.RevokeGrant(ctx, caller(ctx), req.GetGrant(), req.GetReason())
}

func (s authorityService) Freeze(ctx context.Context, req *remitv1.FreezeRequest) (*remitv1.FreezeResponse, error) {
	scope := authority.Scope{Principal: req.GetPrincipal(), Action: req.GetAction(), Target: req.GetTarget()}
	freezes, err := s.replica.Access.Freeze(ctx, caller(ctx), scope, req.GetReason())
	return &remitv1.FreezeResponse{Freezes: each(freezes, freezeProto)}, err
}

func (s authorityService) Thaw(ctx context.Context, req *remitv1.ThawRequest) (*remitv1.ThawResponse, error) {
	scope := authority.Scope{Principal: req.GetPrincipal(), Action: req.GetAction(), Target: req.GetTarget()}
	freezes, err := s.replica.Access.Thaw(ctx, caller(ctx), scope, req.GetReason())
	return &remitv1.ThawResponse{Freezes: each(freezes, freezeProto)}, err
}

func (s authorityService) GetBudgets(ctx context.Context, req *remitv1.GetBudgetsRequest) (*remitv1.GetBudgetsResponse, error) {
	uses, err := s.replica.Budgets.List(ctx, caller(ctx), req.GetGrant())
	return &remitv1.GetBudgetsResponse{Budgets: each(uses, s.budgetUseProto)}, err
}

func (s *Server) budgetUseProto(u query.BudgetUse) *remitv1.BudgetUse {
	return &remitv1.BudgetUse{
		Grant: u.Grant, Budget: s.budgetProto(u.Budget), Subject: u.Subject,
		Spent: u.Spent, Reserved: u.Reserved, Left: u.Left, RenewsAt: timeProto(u.Renews),
	}
}

func (s authorityService) CreateToken(ctx context.Context, req *remitv1.CreateTokenRequest) (*remitv1.CreateTokenResponse, error) {
	ttl, err := readSpan("ttl", req.GetTtl())
	if err != nil {
		return nil, err
	}
	issued, err := s.replica.Access.CreateToken(ctx, caller(ctx), req.GetPrincipal(), ttl)
	resp := &remitv1.CreateTokenResponse{Token: issued.Secret, TokenId: issued.ID}
	if err == nil && issued.Intent != nil {
		resp.Intent, err = s.intentProto(*issued.Intent)
	}
	return resp, err
}

func (s authorityService) RevokeToken(ctx context.Context, req *remitv1.RevokeTokenRequest) (*remitv1.RevokeTokenResponse, error) {
	return &remitv1.RevokeTokenResponse{}, s.replica.Access.RevokeToken(ctx, caller(ctx), req.GetTokenId(), req.GetReason())
}

func (s authorityService) ListTokens(ctx context.Context, req *remitv1.ListTokensRequest) (*remitv1.ListTokensResponse, error) {
	size, after, err := readPage[string](req)
	if err != nil {
		return nil, err
	}
	tokens, err := s.replica.Access.Tokens(ctx, caller(ctx), req.GetPrincipal())
	tokens = slices.DeleteFunc(tokens, func(t authority.Token) bool { return t.ID <= after })
	tokens, next := cutPage(tokens, size, func(t authority.Token) string { return t.ID })
	return &remitv1.ListTokensResponse{NextPageToken: next, Tokens: each(tokens, func(t authority.Token) *remitv1.Token {
		return &remitv1.Token{Id: t.ID, Principal: t.Principal, CreatedAt: timeProto(t.Created), Expires: timeProto(t.Expires)}
	})}, err
}
