package console

import (
	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// partChange is what an intent would do to one team's folder or, with no team, to the root's files.
type partChange struct {
	Team string
	// Files leads to the files as they were proposed.
	Files string
	// Diff is nil if it could not be read, and Problem then says why.
	Diff    *remitv1.DiffBundlesResponse
	Problem string
}

// partChange is nil for any other intent. It compares the candidate with the bundle that it was made
// from: against the active one, it would seem to undo whatever other teams have applied since.
func (c *console) partChange(v *visit, in *remitv1.Intent) *partChange {
	param := func(name string) string { return in.GetParams().GetFields()[name].GetStringValue() }
	if in.GetAction() != authority.ApplyBundle || param("rests_on") == "" {
		return nil
	}
	request := &remitv1.DiffBundlesRequest{Digest: param("candidate"), Base: param("active"), Team: param("team")}
	change := &partChange{Team: request.GetTeam(), Files: bundlePath(request.GetTeam(), request.GetDigest(), request.GetBase())}
	diff, err := c.authority.DiffBundles(v.Context(), request)
	if err != nil {
		_, change.Problem = explain(err)
	}
	change.Diff = diff
	return change
}
