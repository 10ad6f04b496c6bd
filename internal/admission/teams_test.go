package admission

import (
	"fmt"
	"slices"
	"testing"

	"github.com/remit/remit/internal/authority"
)

func teamOf(name string) Team {
	return Team{Name: authority.Teams{"billing": true, "payroll": true}.Owner(name)}
}

// fill counts how often enter succeeds before it first fails.
func fill(enter func(i int) error) (n int) {
	for n < 10_000 && enter(n) == nil {
		n++
	}
	return n
}

func TestATeamsTargetsTogetherHaveAQuarterOfAGate(t *testing.T) {
	gate := NewGate(64, 8, teamOf)
	if n := fill(func(i int) error { _, err := gate.Enter(fmt.Sprint("billing.bank", i)); return err }); n != 16 {
		t.Errorf("billing took %d places", n)
	}
	if fits, busy := gate.Room(4); !fits || !slices.Equal(busy, []string{"billing.*"}) {
		t.Errorf("fits is %v, and busy %v", fits, busy)
	}
	if n := fill(func(i int) error { _, err := gate.Enter(fmt.Sprint("bank", i)); return err }); n != 48 {
		t.Errorf("the root took %d places", n)
	}
}

func TestWhosePlaceARequestTakes(t *testing.T) {
	for _, c := range []struct{ caller, target, team, countedAt string }{
		{"operator", "billing.bank", "billing", "billing.bank"},
		{"payroll.agent/helper", "billing.bank", "payroll", "payroll.*"},
		{"payroll.agent", "", "payroll", "payroll.*"},
	} {
		r := NewRequests(Limits{}, teamOf)
		if _, err := r.Admit(authority.Actor{ID: c.caller}, c.target); err != nil || r.gate.byTeam[c.team] != 1 || r.gate.byTarget[c.countedAt] != 1 {
			t.Errorf("%+v: %v, %v, %v", c, err, r.gate.byTeam, r.gate.byTarget)
		}
	}
}

func TestATeamsAmendmentsAreBoundedApart(t *testing.T) {
	r := NewRequests(Limits{}, teamOf)
	if n := fill(func(int) error { return r.ChargeAmendment("billing", Applies) }); n < Applies.burst || n == 10_000 {
		t.Errorf("billing applied %d times", n)
	}
	for team, kind := range map[string]Amendment{"billing": Thaws, "payroll": Applies, "": Applies} {
		if err := r.ChargeAmendment(team, kind); err != nil {
			t.Error(err)
		}
	}
}
