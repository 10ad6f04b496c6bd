package authority

import (
	"testing"
	"time"
)

func annClaiming(groups ...string) Actor {
	return Actor{ID: "ann", Claim: &Claim{Issuer: "corp", Groups: groups, GroupsUntil: noon}}
}

func TestWhoseLapsedGroupsStopAnIntent(t *testing.T) {
	all := []string{"*"}
	g := NewGraph().WithBundle(Declared{
		Issuers:    map[string]Kind{"corp": Human},
		Principals: map[string]Principal{"ann": {ID: "ann", Kind: Human, Groups: []string{"staff"}}},
		Grants: []Grant{
			{Name: "a", To: "group:clerks", Rights: []Right{Execute}, Actions: all, Resources: all, Budgets: []Budget{{Per: Day, Over: &Requirement{Group: "finance", Count: 1}}}},
			{Name: "b", To: "ann", Rights: []Right{Propose, Execute}, Actions: all, Resources: all},
		},
	})
	byToken := Actor{ID: "ann"}
	for name, c := range map[string]struct {
		proposer, executor Actor
		stops              bool
	}{
		"the proposer's":                         {annClaiming("contractors"), byToken, true},
		"one that the bundle gives too":          {annClaiming("staff"), byToken, false},
		"the executor's, whose budget asks":      {byToken, annClaiming("clerks"), true},
		"the executor's, which bears on nothing": {byToken, annClaiming("contractors"), false},
	} {
		q := Question{Request: Request{Action: "pay", Resources: []string{"r"}}, Proposer: c.proposer, Executor: &c.executor}
		if before := g.Decide(q, noon.Add(-time.Nanosecond)); before.Denied != nil || !before.Until.Equal(noon) {
			t.Errorf("%s: just before the lapse, %v until %v", name, before.Denied, before.Until)
		}
		after := g.Decide(q, noon)
		if stopped := after.Denied != nil; stopped != c.stops || stopped && after.Denied[0].Code != GroupsLapsed {
			t.Errorf("%s: after the lapse, %v", name, after.Denied)
		}
	}
}

func TestWhatRelease1PutInLowerCaseStillFindsItsPrincipal(t *testing.T) {
	const subject, stored = "repo:Acme@1%2fpay@2:ref:main", "repo:acme@1%2fpay@2:ref:main"
	g := NewGraph().WithBundle(Declared{Principals: map[string]Principal{"ci": {ID: "ci", Aliases: []string{subject}}}})
	if _, gone := g.Principal(Actor{ID: "ci", Alias: stored}, noon); gone != nil {
		t.Errorf("what it did is void: %v", gone)
	}
	g.Apply(Update{Freezes: []FreezeOrder{{Scope: Scope{Principal: stored}}}})
	if g.whyFrozen([]string{"ci"}, Request{}) == nil {
		t.Error("the freeze has ended")
	}
	if g.Canonical(stored) == "ci" {
		t.Error("another subject signs in as it")
	}
}
