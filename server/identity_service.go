package server

import (
	"context"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type identityService struct {
	remitv1.UnsafeIdentityServiceServer
	*Server
}

func (s identityService) ListIssuers(ctx context.Context, _ *remitv1.ListIssuersRequest) (*remitv1.ListIssuersResponse, error) {
	issuers, err := s.replica.Sessions.Issuers(ctx)
	resp := &remitv1.ListIssuersResponse{}
	for _, i := range issuers {
		resp.Issuers = append(resp.Issuers, &remitv1.Issuer{
			Name: i.Name, Url: i.URL, Audience: i.Audience, ClientId: i.ClientID, PublicClientSecret: i.ClientSecret, Scopes: i.Scopes,
		})
	}
	return resp, err
}

func (s identityService) GetCaller(ctx context.Context, _ *remitv1.GetCallerRequest) (*remitv1.GetCallerResponse, error) {
	p, err := s.replica.Authority.Identify(ctx, caller(ctx))
	if err != nil {
		return nil, err
	}
	resp := &remitv1.GetCallerResponse{Principal: p.ID, Kind: string(p.Kind), Groups: p.Groups, Expires: timeProto(session(ctx).Expires)}
	resp.FormerIds = p.FormerIDs()
	resp.InspectsAll = p.InspectsAll()
	resp.ReadsBundle = p.MayReadBundle("")
	if claim := caller(ctx).Claim; claim != nil {
		resp.GroupsUntil = timeProto(claim.GroupsUntil)
	}
	return resp, nil
}
