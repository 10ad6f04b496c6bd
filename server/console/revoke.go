package console

import (
	"net/url"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// revokedKey asks Authority to confirm a revocation.
const revokedKey = "revoked"

type revocationData struct {
	// Grant has what hangs below it, if it is live.
	Grant   *remitv1.Grant
	Holders []*remitv1.RightHolders
	// Incomplete says that more hang below it than were counted.
	Incomplete, Revoked bool
	// Administers says that the grant gives the right to undo mistakes, in its teams or everywhere.
	Administers bool
}

func revokePath(grant string) string { return "/grants/" + url.PathEscape(grant) + "/revoke" }

func isRevoked(g *remitv1.Grant) bool { return g.GetDead().GetCode() == string(authority.GrantRevoked) }

// revocation is the question that comes before a revocation.
func (c *console) revocation(v *visit) (page, error) {
	name := v.PathValue("name")
	found, err := c.authority.ListGrants(v.Context(), &remitv1.ListGrantsRequest{Under: name, Fold: true, Count: true})
	if err == nil && len(found.GetGrants()) == 0 {
		found, err = c.authority.ListGrants(v.Context(), &remitv1.ListGrantsRequest{Under: name, IncludeDead: true, PageSize: 1})
	}
	if err != nil {
		return page{}, err
	}
	if len(found.GetGrants()) == 0 || found.GetGrants()[0].GetName() != name {
		return page{}, status.Error(codes.NotFound, "there is no such grant that you may see; it may have ended")
	}
	g := found.GetGrants()[0]
	return page{
		template: "revoke", Title: "Revoke", Section: "Authority", Source: revokePath(name), Every: often,
		Data: revocationData{g, found.GetHolders(), found.GetIncomplete(), isRevoked(g), gives(g, authority.Administer)},
	}, nil
}

func (c *console) revokeGrant(v *visit) (string, error) {
	reason, err := v.required("reason", "why it is revoked")
	if err != nil {
		return "", err
	}
	name := v.PathValue("name")
	answer, err := c.authority.RevokeGrant(v.Context(), &remitv1.RevokeGrantRequest{Grant: name, Reason: reason})
	if answer.GetNotRecorded() {
		return "", conflict("it had been revoked already, and stays so")
	}
	return "/authority?" + url.Values{"grant": {name}, "ended": {"on"}, revokedKey: {"1"}}.Encode(), err
}
