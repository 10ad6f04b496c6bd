package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/draw"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type grantsData struct {
	Question *remitv1.ListGrantsRequest
	Rights   []authority.Right
	Holders  []*remitv1.RightHolders
	SeesAll  bool
	// Oversees are the teams of which the reader sees every grant.
	Oversees []string
	// Action is as it was typed, before it was narrowed to a team.
	Action string
	// Incomplete says that there are more grants than were counted.
	Incomplete bool
	// Cards are shown in full, and Rows, which hang below the one that was asked for, in brief.
	Cards, Rows []*remitv1.Grant
	Picture     draw.Picture
	// Partial says that the picture leaves grants out.
	Partial bool
	// Revoked says that the grant which was asked for has just been revoked.
	Revoked bool
}

func (c *console) grants(v *visit) (page, error) {
	query := v.URL.Query()
	text := func(name string) string { return strings.ToValidUTF8(strings.TrimSpace(query.Get(name)), "\uFFFD") }
	question := &remitv1.ListGrantsRequest{
		Resource: text("resource"), Action: actionsOf(v.team(), text("action")), Principal: text("principal"), Right: text("right"), Under: text("grant"),
		IncludeDead: query.Has("ended"), Fold: text("grant") == "", Count: true, PageSize: pageSize, PageToken: v.pageToken(),
	}
	found, err := c.authority.ListGrants(v.Context(), question)
	data := grantsData{
		Question: question, Rights: authority.Rights, Holders: found.GetHolders(), SeesAll: v.seesEverything(),
		Oversees: v.overseenTeams(), Action: text("action"),
		Incomplete: found.GetIncomplete(), Partial: found.GetNextPageToken()+v.pageToken() != "",
	}
	var holdings []draw.Holding
	for _, g := range found.GetGrants() {
		if question.GetFold() || g.GetName() == question.GetUnder() {
			data.Cards = append(data.Cards, g)
		} else {
			data.Rows = append(data.Rows, g)
		}
		for _, shown := range append([]*remitv1.Grant{g}, g.GetFirstBelow()...) {
			holdings = append(holdings, holdingsOf(shown)...)
		}
		data.Partial = data.Partial || int(g.GetBelow()) > len(g.GetFirstBelow())
		data.Revoked = data.Revoked || (query.Has(revokedKey) && g.GetName() == question.GetUnder() && isRevoked(g))
	}
	if holdings != nil {
		data.Picture = draw.Holdings(holdings)
	}
	return page{
		template: "authority", Title: "Authority", Section: "Authority", Source: v.here("/authority"), Every: seldom,
		Next: v.nextPage("/authority", found.GetNextPageToken()), Teams: v.teamChoices(data.Oversees), Data: data,
	}, err
}

// Asks reports whether the page answers a question, or just lists grants.
func (d grantsData) Asks() bool {
	q := d.Question
	return q.GetResource()+q.GetAction()+q.GetPrincipal()+q.GetRight()+q.GetUnder() != ""
}

// Below is the address of the same question, asked of one grant and those below it.
func (d grantsData) Below(grant string) string {
	q := d.Question
	query := url.Values{"grant": {grant}}
	for name, value := range map[string]string{"resource": q.GetResource(), "action": q.GetAction(), "principal": q.GetPrincipal(), "right": q.GetRight()} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if q.GetIncludeDead() {
		query.Set("ended", "on")
	}
	return "/authority?" + query.Encode()
}

// holdingsOf draws a group as one holder, which can use a right if any of its members can.
func holdingsOf(g *remitv1.Grant) []draw.Holding {
	var holdings []draw.Holding
	for _, right := range g.GetRights() {
		h := draw.Holding{Holding: topology.Holding{Principal: g.GetTo(), Right: authority.Right(right)}, DelegatedBy: g.GetDelegatedBy()}
		some := func(holds func(*remitv1.Holder) bool) bool { return slices.ContainsFunc(g.GetHolders(), holds) }
		switch {
		case some(func(h *remitv1.Holder) bool { return slices.Contains(h.GetRights(), right) }):
		case some(func(h *remitv1.Holder) bool { return slices.Contains(h.GetFrozenRights(), right) }):
			h.Stopped = draw.Frozen
		case some(func(h *remitv1.Holder) bool { return h.GetLockedOut() != nil }):
			h.Stopped = draw.LockedOut
		default:
			continue
		}
		for _, h.Action = range reachOf(g, h.Right) {
			holdings = append(holdings, h)
		}
	}
	return holdings
}

// reachOf names what a grant's right is over.
func reachOf(g *remitv1.Grant, right authority.Right) (names []string) {
	overParts := right == authority.Administer || right == authority.Plan
	switch {
	case overParts && len(g.GetTeams()) > 0:
		for _, team := range g.GetTeams() {
			names = append(names, "team "+team)
		}
	case overParts || len(g.GetActions()) == 0:
		names = []string{topology.Everything}
	default:
		for _, action := range g.GetActions() {
			if action == "*" {
				action = "every action"
			}
			names = append(names, action)
		}
	}
	return names
}
