package authority

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// An outside issuer or a certificate vouches for whoever it signs in. Remit never learns that such a
// provider has removed someone, or has changed their groups. So a sign-in counts only for a stated
// time, and so does whatever was delegated under it. This file says what happens when that has passed.

// DefaultVouch is how long an issuer's word counts. It outlasts a token's own life, a day of waiting
// for approvers, and the time to execute.
const DefaultVouch = 48 * time.Hour

// signedInExternally reports whether an issuer or a certificate signed the actor in.
func (a Actor) signedInExternally() bool {
	return a.Claim != nil || strings.HasPrefix(a.Alias, SPIFFEScheme)
}

// lapsedGroups lists the groups that the actor's issuer claimed and that p, who the actor is now, has lost.
func (a Actor) lapsedGroups(p Principal) []string {
	if a.Claim == nil {
		return nil
	}
	var lost []string
	for _, group := range a.Claim.Groups {
		if !slices.Contains(p.Groups, group) {
			lost = append(lost, group)
		}
	}
	return lost
}

// Proposer is Principal for an actor whom a policy will be told of. A rule can deny or ask for
// approval by group, so having fewer groups than before is not safe, and the actor no longer counts.
func (g *Graph) Proposer(a Actor, now time.Time) (Principal, *Reason) {
	p, gone := g.Principal(a, now)
	if gone == nil && a.lapsedGroups(p) != nil {
		gone = groupsLapsed(a)
	}
	return p, gone
}

// actingAs is Principal for an intent's proposer or executor. An executor no longer counts if a lapsed
// group could have paid: another grant would take over, without the approvals that the group's budgets ask for.
func (g *Graph) actingAs(a Actor, right Right, req Request, now time.Time) (Principal, *Reason) {
	if right == Propose {
		return g.Proposer(a, now)
	}
	p, gone := g.Principal(a, now)
	if lost := a.lapsedGroups(p); gone == nil && lost != nil && g.May(Principal{Groups: lost}, right, req, now) {
		gone = groupsLapsed(a)
	}
	return p, gone
}

func groupsLapsed(a Actor) *Reason {
	return reason(GroupsLapsed, "the groups that %s's issuer claimed stopped counting at %s; sign in again and, if this intent ends "+
		"with no effect, propose it under a new key; an operator can raise the issuer's groups_valid", a.ID, stamp(a.Claim.GroupsUntil))
}

// lacksVouchedUntil reports whether a grant was delegated on a provider's word, and does not say when that
// word ends. Release 1 stored them all so.
func (grant *Grant) lacksVouchedUntil() bool {
	return grant.By != nil && grant.By.signedInExternally() && grant.VouchedUntil.IsZero()
}

// FillVouchedUntil gives an end to a grant that lacks VouchedUntil and was made at that time. The grant
// ends with its maker's claimed groups, or else after DefaultVouch.
func (grant *Grant) FillVouchedUntil(made time.Time) {
	switch {
	case !grant.lacksVouchedUntil():
	case grant.By.Claim != nil && !grant.By.Claim.GroupsUntil.IsZero():
		grant.endBy(grant.By.Claim.GroupsUntil)
	default:
		grant.endBy(made.Add(DefaultVouch))
	}
}

func (grant *Grant) endBy(vouched time.Time) {
	grant.VouchedUntil = vouched.UTC()
	grant.Expires = earlier(grant.Expires, grant.VouchedUntil)
}

// endWithSignIn ends a new grant with the provider's word for its maker, if it rests on one.
func (g *Graph) endWithSignIn(grant *Grant, until, now time.Time) *Reason {
	if token := g.tokens[grant.By.Token]; token.rootSignedInExternally() {
		until = token.Expires
	}
	grant.endBy(until)
	grant.FillVouchedUntil(now)
	if passed(grant.VouchedUntil, now) {
		return reason(SignInTooOld, "the provider's word for %s counted for delegations until %s; sign in again", Root(grant.By.ID), stamp(grant.VouchedUntil))
	}
	return nil
}

// SubAgentExpires is when a sub-agent that is made with this grant loses its token. Zero means never.
func (grant *Grant) SubAgentExpires() time.Time {
	if grant.Expires.IsZero() {
		return time.Time{}
	}
	return earlier(grant.Expires.Add(SubAgentGrace), grant.VouchedUntil)
}

// depth counts the makers above a token's principal.
func (t Token) depth() int { return strings.Count(t.Principal, "/") }

// rootSignedInExternally reports whether the token is a sub-agent's, and an issuer or a certificate had
// signed in its root. MadeWith then lacks a token for the root.
func (t Token) rootSignedInExternally() bool { return len(t.MadeWith) < t.depth() }

// makersFirst orders tokens so that each comes after those that made it.
func makersFirst(tokens []Token) []Token {
	return slices.SortedStableFunc(slices.Values(tokens), func(a, b Token) int { return cmp.Compare(a.depth(), b.depth()) })
}

// withRootSignIn ties a sub-agent's token to the sign-in of its root, and ends it with the provider's word.
// Both are worked out, not read from its row, so they also hold for a token that release 1 stored.
func (g *Graph) withRootSignIn(t Token) Token {
	if t.depth() == 0 {
		return t
	}
	t.root = &Actor{ID: Root(t.Principal)}
	switch {
	case !t.rootSignedInExternally():
	case len(t.MadeWith) > 0:
		first, known := g.tokens[t.MadeWith[0]]
		if !known {
			// The graph forgets only tokens that have expired.
			t.Expires = t.Created
			break
		}
		t.root = first.root
		t.Expires = earlier(t.Expires, first.Expires)
	default:
		if grant := g.latestFromRoot(t.Principal); grant != nil {
			t.root = grant.By
			t.Expires = earlier(t.Expires, grant.VouchedUntil)
		}
	}
	return t
}

// latestFromRoot looks at the grants that a sub-agent's root gave it under an outside sign-in. It returns
// the one with the latest VouchedUntil, or nil.
func (g *Graph) latestFromRoot(subAgent string) (latest *Grant) {
	held := g.delegated.bySubject[subAgent]
	if held == nil {
		return nil
	}
	for _, grant := range held.all {
		fromRoot := grant.By.signedInExternally() && g.Canonical(grant.By.ID) == g.Canonical(Root(subAgent))
		if fromRoot && (latest == nil || grant.VouchedUntil.After(latest.VouchedUntil)) {
			latest = grant
		}
	}
	return latest
}
