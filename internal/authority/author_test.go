package authority_test

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/authority"
)

func TestWhichAuthorsStillCount(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }
	const workload = "spiffe://example.org/pricer"
	leaked := authority.Token{ID: "leaked", Principal: "old-pricer", Created: hour(2)}
	brief := authority.Token{ID: "brief", Principal: "pricer", Created: hour(6), Expires: hour(7)}
	g := authority.NewGraph()
	g.Apply(authority.Update{
		Declared: &authority.Declared{
			Principals: map[string]authority.Principal{"pricer": {ID: "pricer", Kind: authority.Agent, Aliases: []string{"old-pricer", workload}}},
			Issuers:    map[string]authority.Kind{"trusted": authority.Agent},
		},
		Tokens: []authority.Token{leaked, brief, {ID: "expired", Principal: "pricer", Expires: hour(1)}, {ID: "sound", Principal: "pricer"}},
	})
	leaked.Revoked = true
	brief.Revoked = true
	g.Apply(authority.Update{Tokens: []authority.Token{leaked}, RevokedAt: hour(4)})
	g.Apply(authority.Update{Tokens: []authority.Token{brief}, RevokedAt: hour(9)})
	g.Prune(hour(10))

	by := func(a authority.Actor) authority.Author { return authority.Author{Actor: a} }
	unrecorded := func(at time.Time) authority.Author {
		return authority.Author{Actor: authority.Actor{ID: "old-pricer"}, UnrecordedAt: at}
	}
	for name, c := range map[string]struct {
		author authority.Author
		counts bool
	}{
		"a revoked token":                        {by(authority.Actor{ID: "pricer", Token: "leaked"}), false},
		"its other token":                        {by(authority.Actor{ID: "pricer", Token: "sound"}), true},
		"an expired token":                       {by(authority.Actor{ID: "pricer", Token: "expired"}), true},
		"renamed":                                {by(authority.Actor{ID: "old-pricer", Token: "sound"}), true},
		"removed":                                {by(authority.Actor{ID: "gone", Token: "another"}), false},
		"a certificate":                          {by(authority.Actor{ID: "pricer", Alias: workload}), true},
		"a certificate whose alias is gone":      {by(authority.Actor{ID: "pricer", Alias: workload + "-2"}), false},
		"an issuer, with lapsed groups":          {by(authority.Actor{ID: "pricer", Claim: &authority.Claim{Issuer: "trusted", Groups: []string{"g"}}}), true},
		"an issuer that is no longer trusted":    {by(authority.Actor{ID: "pricer", Claim: &authority.Claim{Issuer: "dropped"}}), false},
		"unrecorded, before the token was made":  {unrecorded(hour(1)), true},
		"unrecorded, while it was live":          {unrecorded(hour(3)), false},
		"unrecorded, after it was revoked":       {unrecorded(hour(5)), true},
		"unrecorded, under another name's token": {unrecorded(hour(6)), false},
		"unrecorded, after that had expired":     {unrecorded(hour(8)), true},
	} {
		authors := []authority.Author{c.author}
		request := authority.Request{Action: "pay"}
		if got := g.JudgeAuthors(authors, request, hour(10)); (got.Void == nil) != c.counts || got.Held != nil {
			t.Errorf("%s: %+v", name, got)
		}
		for action, holds := range map[string]bool{"": true, "pay": true, "post": false} {
			freezes := []authority.FreezeOrder{{Scope: authority.Scope{Principal: "pricer", Action: action}}}
			if got := g.JudgeAuthorsUnder(freezes, authors, request, hour(10)); (got.Held != nil) != (holds && c.counts) {
				t.Errorf("%s, frozen for %q: %+v", name, action, got)
			}
		}
	}
}
