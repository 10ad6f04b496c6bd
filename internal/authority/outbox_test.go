package authority

import "testing"

func TestAnOutboxSignsInOnlyThePrincipalThatItIsNamedAfter(t *testing.T) {
	g := NewGraph().WithBundle(Declared{
		Issuers: map[string]Kind{"corp": Agent},
		Principals: map[string]Principal{
			"reader": {ID: "reader", Kind: Agent, Aliases: []string{"scanner"}},
			"payer":  {ID: "payer", Kind: Agent},
		},
	})
	const credential = "redis:remit:outbox:reader"
	for name, c := range map[string]struct {
		actor  Actor
		counts bool
	}{
		"its id":                      {OutboxActor("reader", "reader"), true},
		"its alias":                   {OutboxActor("reader", "scanner"), true},
		"before it was renamed":       {OutboxActor("scanner", "scanner"), true},
		"another's outbox":            {OutboxActor("payer", "reader"), false},
		"an alias that was dropped":   {OutboxActor("reader", "parser"), false},
		"a principal that is gone":    {OutboxActor("parser", "parser"), false},
		"an issuer's subject so set":  {Actor{ID: "reader", Alias: credential, Claim: &Claim{Issuer: "corp"}}, false},
		"a token made for that alias": {Actor{ID: "reader", Alias: credential, Token: "t"}, false},
	} {
		if _, gone := g.Principal(c.actor, noon); (gone == nil) != c.counts {
			t.Errorf("%s: %v", name, gone)
		}
	}
	if got := OutboxActor("reader", "reader").Credential(); got != credential {
		t.Errorf("the credential is %s", got)
	}
}
