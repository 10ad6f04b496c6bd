package server

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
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
	who, err := s.replica.Authority.Identify(ctx, caller(ctx))
	if err != nil {
		return nil, err
	}
	survey, err := who.Survey(authority.GrantFilter{
		Principal: req.GetPrincipal(), Action: req.GetAction(), Resource: req.GetResource(), Right: authority.Right(req.GetRight()),
		Under: req.GetUnder(), IncludeDead: req.GetIncludeDead(), Fold: req.GetFold(), Count: req.GetCount(), After: after,
	}, size)
	return &remitv1.ListGrantsResponse{
		Grants: each(survey.Grants, s.grantProto), NextPageToken: pageToken(survey.Next),
		Freezes: each(who.Freezes(), freezeProto), Holders: each(survey.Holders, rightHoldersProto), Incomplete: survey.Incomplete,
	}, err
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
	recorded, err := s.replica.Access.RevokeGrant(ctx, caller(ctx), req.GetGrant(), req.GetReason())
	return &remitv1.RevokeGrantResponse{NotRecorded: !recorded}, err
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
