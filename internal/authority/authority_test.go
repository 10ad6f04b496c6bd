package authority

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// seeded runs a property on fixed seeds, so that a failure repeats.
func seeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	// Under -short, rapid runs a fifth of the checks.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500")); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}

func TestMatchAgreesWithARegexp(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		for range 50 {
			pattern, text := rapid.StringMatching(`[ab/*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab/]{0,7}`).Draw(t, "text")
			want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(text)
			if Match(pattern, text) != want {
				t.Fatalf("Match(%q, %q) is not %v", pattern, text, want)
			}
		}
	})
}

func some[T comparable](t *rapid.T, label string, from ...T) []T {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(from), 0, 2, rapid.ID[T]).Draw(t, label)
}

func drawGrant(t *rapid.T) Grant {
	g := Grant{
		Name: "root", To: "boss", Depth: rapid.IntRange(1, 3).Draw(t, "depth"),
		Rights:    append(some(t, "rights", Execute, Approve, Inspect), Propose, Delegate),
		Actions:   append(some(t, "actions", "*", "mail.*"), "pay.*"),
		Resources: append(some(t, "resources", "*", "b/*"), "a/*"),
		Purposes:  some(t, "purposes", "rent", "r*"),
	}
	if rapid.Bool().Draw(t, "capped") {
		g.MaxAmount = map[string]int64{"EUR": rapid.Int64Range(0, 100).Draw(t, "cap")}
	}
	if rapid.Bool().Draw(t, "expires") {
		g.Expires = noon.Add(2 * time.Hour)
	}
	return g
}

func drawDelegation(t *rapid.T) Delegation {
	d := Delegation{TTL: time.Duration(rapid.IntRange(0, 3).Draw(t, "ttl")) * time.Hour}
	switch rapid.IntRange(0, 6).Draw(t, "what") {
	case 0:
		d.Rights = some(t, "rights", Rights...)
	case 1:
		d.Actions = some(t, "actions", "*", "pay.*", "pay.send", "*.send", "mail.*")
	case 2:
		d.Resources = some(t, "resources", "*", "a/*", "a/1", "*/1", "b/*")
	case 3:
		d.Purposes = some(t, "purposes", "*", "rent", "gift", "r*")
	case 4:
		d.MaxAmount = map[string]int64{rapid.SampledFrom([]string{"EUR", "USD"}).Draw(t, "unit"): rapid.Int64Range(0, 150).Draw(t, "cap")}
	}
	return d
}

func everyRequest(yield func(Request) bool) {
	for _, action := range []string{"pay.send", "mail.send"} {
		for _, resource := range []string{"a/1", "a/2", "b/1"} {
			for _, purpose := range []string{"rent", "gift"} {
				for _, unit := range []string{"EUR", "USD"} {
					for _, amount := range []int64{0, 50, 120} {
						if !yield(Request{Action: action, Resources: []string{resource}, Purpose: purpose, Unit: unit, Amount: &amount}) {
							return
						}
					}
				}
			}
		}
	}
}

func TestNoDelegationPermitsMoreThanItsRoot(t *testing.T) {
	permitted := 0
	seeded(t, func(t *rapid.T) {
		declare := func() *Declared {
			return &Declared{Principals: map[string]Principal{"boss": {ID: "boss"}}, Grants: []Grant{drawGrant(t)}}
		}
		g := NewGraph()
		g.Apply(Update{Declared: declare()})
		grants := []Grant{*g.Grant("root")}
		for i := range 8 {
			parent := rapid.SampledFrom(grants).Draw(t, "parent")
			d := drawDelegation(t)
			d.Name = fmt.Sprint("g", i)
			d.Parent = parent.Name
			d.To = fmt.Sprint(parent.To, "/", i)
			if child, refused := g.Delegate(Actor{ID: parent.To}, d, noon); refused == nil {
				g.Apply(Update{Delegated: []Grant{child}})
				grants = append(grants, child)
			}
		}
		switch rapid.IntRange(0, 3).Draw(t, "then") {
		case 0:
			g.Apply(Update{Declared: declare()})
		case 1:
			g.Apply(Update{Revoked: []string{rapid.SampledFrom(grants).Draw(t, "revoked").Name}})
		}
		now := noon.Add(time.Duration(rapid.IntRange(0, 2).Draw(t, "hours")) * time.Hour)
		for _, child := range grants[1:] {
			for req := range everyRequest {
				for _, right := range []Right{Propose, Execute, Approve, Inspect} {
					if !g.May(Principal{ID: child.To}, right, req, now) {
						continue
					}
					permitted++
					for _, above := range Lineage(child.To) {
						if right == Approve || !g.May(Principal{ID: above}, right, req, now) {
							t.Fatalf("%s may %s %+v, though %s may not pass that on", child.To, right, req, above)
						}
					}
				}
			}
		}
	})
	if permitted < 1000 {
		t.Errorf("children were permitted only %d things, so the test says little", permitted)
	}
}

func TestSeatsDoNotDependOnTheOrderOfApprovals(t *testing.T) {
	both, finance := Principal{ID: "both", Groups: []string{"finance", "legal"}}, Principal{ID: "f", Groups: []string{"finance"}}
	quorum := NewQuorum([]Requirement{{Group: "finance", Count: 1}, {Group: "legal", Count: 1}})
	for _, approvers := range [][]Principal{{both, finance}, {finance, both}} {
		if seats, missing := quorum.Seat(approvers); missing != nil || seats["legal"][0] != "both" {
			t.Errorf("seats %v, missing %v", seats, missing)
		}
	}
	if _, missing := quorum.Seat([]Principal{both}); len(missing) != 1 {
		t.Errorf("one person filled both seats: missing %v", missing)
	}
	if merged := NewQuorum([]Requirement{{Group: "finance", Count: 3}}, []Requirement{{Group: "finance", Count: 2}}); merged["finance"] != 3 {
		t.Errorf("merged: %v", merged)
	}
}

func TestCalendarWindows(t *testing.T) {
	for _, c := range []struct {
		budget          Budget
		now, start, end string
	}{
		{Budget{Per: Day}, "2026-03-10T23:59:59Z", "2026-03-10T00:00:00Z", "2026-03-11T00:00:00Z"},
		{Budget{Per: Day, Zone: "Europe/Berlin"}, "2026-03-29T12:00:00Z", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"},
		{Budget{Per: Month, Zone: "America/New_York"}, "2027-01-01T03:00:00Z", "2026-12-01T05:00:00Z", "2027-01-01T05:00:00Z"},
		{Budget{Per: Hour, Zone: "Asia/Kolkata"}, "2026-03-10T12:10:00Z", "2026-03-10T11:30:00Z", "2026-03-10T12:30:00Z"},
		// The first of the two hours that Berlin calls 02:00.
		{Budget{Per: Hour, Zone: "Europe/Berlin"}, "2026-10-25T00:30:00Z", "2026-10-25T00:00:00Z", "2026-10-25T01:00:00Z"},
	} {
		now, _ := time.Parse(time.RFC3339, c.now)
		if start, end := stamp(c.budget.Window(now).Bucket), stamp(c.budget.Renews(nil, 1, now)); start != c.start || end != c.end {
			t.Errorf("%+v at %s: %s to %s", c.budget, c.now, start, end)
		}
	}
}

func TestNoRollingWindowHoldsMoreThanItsLimit(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		budget := Budget{Limit: 3, Rolling: time.Hour}
		var buckets []Bucket
		var admitted []time.Time
		now := noon
		for range 40 {
			now = now.Add(time.Duration(rapid.IntRange(0, 1500).Draw(t, "seconds")) * time.Second)
			charge := Charge{Window: budget.Window(now), Amount: 1, Limit: budget.Limit}
			if charge.Fits(buckets) {
				buckets, admitted = append(buckets, Bucket{Start: charge.Bucket, Used: 1}), append(admitted, now)
				continue
			}
			renews := budget.Renews(buckets, 1, now)
			charge.Window = budget.Window(renews)
			if !charge.Fits(buckets) {
				t.Fatalf("nothing is left at %s, when more was promised", renews)
			}
		}
		for i := 3; i < len(admitted); i++ {
			if admitted[i].Sub(admitted[i-3]) < time.Hour {
				t.Fatalf("four within an hour: %v", admitted[i-3:i+1])
			}
		}
	})
}

func TestAnotherUnitEscapesNoLimit(t *testing.T) {
	for _, grant := range []Grant{{MaxAmount: map[string]int64{"EUR": 5}}, {Budgets: []Budget{{Unit: "EUR", Limit: 5, Per: Day}}}} {
		grant.Rights = []Right{Propose}
		grant.Actions = []string{"*"}
		grant.Resources = []string{"*"}
		gaps := grant.gaps(Propose, Request{Action: "pay", Resources: []string{"a"}, Amount: new(int64(1)), Unit: "USD"}, bareCounts{})
		if !slices.ContainsFunc(gaps, func(r Reason) bool { return r.Code == AmountNotCovered }) {
			t.Errorf("%+v covers USD", grant)
		}
	}
}

// BenchmarkDecide spreads the grants over as many principals, or gives them all to one.
func BenchmarkDecide(b *testing.B) {
	for _, holders := range []string{"many", "one"} {
		for _, n := range []int{10, 100_000} {
			b.Run(fmt.Sprintf("holders=%s/grants=%d", holders, n), func(b *testing.B) {
				d := Declared{Principals: map[string]Principal{}}
				questions := make([]Question, n)
				for i := range n {
					id := "agent"
					if holders == "many" {
						id = fmt.Sprint("agent-", i)
					}
					d.Principals[id] = Principal{ID: id}
					d.Grants = append(d.Grants, Grant{
						Name: fmt.Sprint("grant-", i), To: id, Rights: []Right{Propose, Execute}, Actions: []string{"payment.*"},
						Resources: []string{fmt.Sprint("account/", i, "/*")}, Budgets: []Budget{{Unit: "EUR", Limit: 100, Per: Day}},
					})
					questions[i] = Question{Proposer: Actor{ID: id}, Executor: &Actor{ID: id}, Request: Request{
						Action: "payment.send", Resources: []string{fmt.Sprint("account/", i, "/main")}, Amount: new(int64(1)), Unit: "EUR",
					}}
				}
				g := NewGraph()
				g.Apply(Update{Declared: &d})
				for i := 0; b.Loop(); i++ {
					if r := g.Decide(questions[i*7919%n], noon); r.Denied != nil {
						b.Fatal(r.Denied)
					}
				}
			})
		}
	}
}
