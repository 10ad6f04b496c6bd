package planning

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/plan"
)

func TestATeamCannotTakeTheOthersPlaces(t *testing.T) {
	t.Parallel()
	s := New(nil, access.NewAuthority(nil), nil)
	for _, c := range []struct {
		caller, team string
		admitted     bool
	}{{"a", "billing", true}, {"b", "billing", true}, {"c", "billing", false}, {"c", "payroll", true}, {"c", "", true}} {
		if _, err := s.takePlace(authority.Actor{ID: c.caller}, c.team); (err == nil) != c.admitted {
			t.Errorf("%s planning %q: %v", c.caller, c.team, err)
		}
	}
}

func TestATeamsShadowKeepsLittleOfALongDisagreement(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", maxKeptBytes)
	body, err := encodeKept(plan.Difference{UnknownGroups: []string{long}, Candidate: plan.Verdict{
		Quorum: authority.Quorum{long: 1}, Reasons: []authority.Reason{{Code: authority.NoGrant, Message: long}},
	}}, "billing")
	if err != nil || len(body) > maxKeptBytes || !strings.Contains(string(body), "NO_GRANT") {
		t.Errorf("%d bytes, %v", len(body), err)
	}
}
