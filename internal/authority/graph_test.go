package authority

import (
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
	if g.Grant("child") != nil || g.Grant("grandchild") != nil || g.Grant("sibling") == nil || g.delegated.made["boss"] != 1 {
		t.Errorf("it keeps %v, and counts %d against the limit", g.delegated.byName, g.delegated.made["boss"])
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
		if got := g.MaySome(c.who, c.right, c.action, noon.Add(c.after)); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
