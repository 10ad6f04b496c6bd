package authority

import (
	"slices"
	"strconv"
	"testing"
	"time"
)

// Each spelling would be a meter of its own, and an entry in the cache of zones.
func TestAZoneHasOneSpelling(t *testing.T) {
	if err := (Budget{Per: Day, Zone: "Europe/Berlin"}).Check(); err != nil {
		t.Fatal(err)
	}
	for _, zone := range []string{"Europe//Berlin", "./Europe/Berlin", "Europe/./Berlin", "Europe/Berlin/"} {
		if (Budget{Per: Day, Zone: zone}).Check() == nil {
			t.Errorf("%q is taken for a zone", zone)
		}
	}
}

// family is a boss's grant, from which a helper has one, and its helper another.
func family(t *testing.T) *Graph {
	g := NewGraph()
	g.Apply(Update{Declared: &Declared{
		Principals: map[string]Principal{"boss": {ID: "boss"}},
		Grants: []Grant{
			{Name: "root", To: "boss", Rights: []Right{Propose, Execute, Delegate}, Actions: []string{"pay.*"}, Resources: []string{"a/*"}, Depth: 2},
			{Name: "read", To: "group:audit", Rights: []Right{Inspect}, Actions: []string{"*"}, Resources: []string{"a/1"}, Expires: noon.Add(time.Hour)},
		},
	}})
	for _, d := range []Delegation{
		{Name: "child", Parent: "root", To: "boss/a", Rights: []Right{Propose, Delegate}, Actions: []string{"pay.send"}},
		{Name: "grandchild", Parent: "child", To: "boss/a/b"},
		{Name: "sibling", Parent: "root", To: "boss/c"},
	} {
		grant, refused := g.Delegate(Actor{ID: g.Grant(d.Parent).To}, d, noon)
		if refused != nil {
			t.Fatal(refused)
		}
		g.Apply(Update{Delegated: []Grant{grant}})
	}
	return g
}

// Without a ttl they never expire, and would count against MaxDelegated for good.
func TestPruneForgetsRevokedDelegations(t *testing.T) {
	g := family(t)
	g.Apply(Update{Revoked: []string{"child"}})
	g.Prune(noon)
	if g.Grant("child") != nil || g.Grant("grandchild") != nil || g.Grant("sibling") == nil || g.delegated.delegatedBy["boss"] != 1 {
		t.Errorf("it keeps %v, and counts %d against the limit", g.delegated.byName, g.delegated.delegatedBy["boss"])
	}
	if !g.Revoked("child") {
		t.Error("the revocation is forgotten too")
	}
}

func TestMaySome(t *testing.T) {
	auditor := Principal{ID: "ann", Groups: []string{"audit"}}
	for _, c := range []struct {
		name, revoked string
		who           Principal
		right         Right
		action        string
		after         time.Duration
		want          bool
	}{
		{name: "its own grant", who: Principal{ID: "boss"}, right: Propose, action: "pay.refund", want: true},
		{name: "another action", who: Principal{ID: "boss"}, right: Propose, action: "mail.send"},
		{name: "another right", who: Principal{ID: "boss"}, right: Approve, action: "pay.send"},
		{name: "a stranger", who: Principal{ID: "eve"}, right: Propose, action: "pay.send"},
		{name: "a group's grant, for any action", who: auditor, right: Inspect, want: true},
		{name: "an expired grant", who: auditor, right: Inspect, after: time.Hour},
		{name: "a chain", who: Principal{ID: "boss/a/b"}, right: Propose, action: "pay.send", want: true},
		{name: "an action that was not passed on", who: Principal{ID: "boss/a/b"}, right: Propose, action: "pay.refund"},
		{name: "a right that was not passed on", who: Principal{ID: "boss/a/b"}, right: Execute, action: "pay.send"},
		{name: "a revoked link", revoked: "child", who: Principal{ID: "boss/a/b"}, right: Propose, action: "pay.send"},
	} {
		g := family(t)
		g.Apply(Update{Revoked: []string{c.revoked}})
		if got := g.MayOnSomeResource(c.who, c.right, c.action, noon.Add(c.after)); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func budgeted(to string, budgets ...Budget) *Graph {
	g := NewGraph()
	g.Apply(Update{Declared: &Declared{
		Principals: map[string]Principal{"listed": {ID: "listed", Groups: []string{"payers"}}},
		Grants:     []Grant{{Name: "pay", To: to, Rights: []Right{Propose}, Actions: []string{"*"}, Resources: []string{"*"}, Budgets: budgets}},
	}})
	return g
}

func TestAForgottenEffectIsChargedToPartiesThatOnlyAnIssuerKnows(t *testing.T) {
	g := budgeted("group:payers", Budget{Limit: 1, Per: Day, Each: EachPrincipal})
	var subjects []string
	for _, c := range g.PresumedCharges(Request{Action: "a", Resources: []string{"r"}}, []string{"outsider", "outsider/helper"}, noon) {
		subjects = append(subjects, c.Subject)
	}
	if !slices.Equal(subjects, []string{"listed", "outsider"}) {
		t.Errorf("it is charged to %q", subjects)
	}
}

func TestAnIntentChargesOnlySoManyBudgets(t *testing.T) {
	var budgets []Budget
	for minutes := range 21 {
		budgets = append(budgets, Budget{Limit: 1, Rolling: time.Duration(minutes+1) * time.Minute, Each: EachResource})
	}
	q := Question{Proposer: Actor{ID: "listed"}, Request: Request{Action: "a"}}
	for i := range 100 {
		q.Resources = append(q.Resources, strconv.Itoa(i))
	}
	if r := budgeted("listed", budgets[:20]...).Decide(q, noon); r.Denied != nil || len(r.Charges) != maxCharges {
		t.Errorf("at the limit: %d charges, %v", len(r.Charges), r.Denied)
	}
	if r := budgeted("listed", budgets...).Decide(q, noon); r.Denied == nil || r.Denied[0].Code != BudgetExceeded {
		t.Errorf("past the limit: %d charges, %v", len(r.Charges), r.Denied)
	}
}
