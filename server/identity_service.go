package server

import (
	"context"
	"maps"
	"slices"

	"github.com/remit/remit/internal/authority"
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
	resp.Teams = teamRightsProto(p.Oversight())
	if claim := caller(ctx).Claim; claim != nil {
		resp.GroupsUntil = timeProto(claim.GroupsUntil)
	}
	return resp, nil
}

func teamRightsProto(o authority.Oversight) (teams []*remitv1.TeamRights) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(o.Plans)), maps.Keys(o.Inspects))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name != "" {
			teams = append(teams, &remitv1.TeamRights{Name: name, Administers: o.Administers[name], Plans: o.Plans[name], Inspects: o.Inspects[name]})
		}
	}
	return teams
}
