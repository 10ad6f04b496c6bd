package authority

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOverlapMatchesJustWhatBothPatternsDo(t *testing.T) {
	words := func(letters string, most int) []string {
		list := []string{""}
		for i := 0; len(list[i]) < most; i++ {
			for _, letter := range letters {
				list = append(list, list[i]+string(letter))
			}
		}
		return list
	}
	texts := words("ab", 6)
	patterns := words("ab*", 4)
	for _, a := range patterns {
		for _, b := range patterns {
			var o overlapper
			both := o.within([]string{a}, []string{b})
			for _, text := range texts {
				if want := Match(a, text) && Match(b, text); MatchAny(both, text) != want || o.gaveUp() {
					t.Fatalf("%q within %q gives %q, which is wrong about %q", a, b, both, text)
				}
			}
		}
	}
}

func TestIntricatePatternsAreMarkedAndNeverUnderstated(t *testing.T) {
	own := strings.Repeat("*a", 30) + "*"
	var o overlapper
	if left := o.within([]string{own}, []string{strings.Repeat("*b", 30) + "*"}); !o.gaveUp() || !slices.Equal(left, []string{own}) {
		t.Errorf("it gave up: %v, with %q", o.gaveUp(), left)
	}
}

var (
	actionTargets = map[string]string{"pay.send": "bank", "pay.refund": "bank", "mail.send": "post"}
	someResources = []string{"a/1", "a/2", "b/1"}
	somePurposes  = []string{"rent", "refund", "tax"}
)

// world is a random installation. clerk holds a plain grant over everything, and is never frozen.
type world struct {
	*Graph
	*rand.Rand
	ids    []string
	tokens []Token
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }

func someOf[T any](w *world, from ...T) []T {
	return slices.DeleteFunc(from, func(T) bool { return w.IntN(3) == 0 })
}

func (w *world) terms() Grant {
	return Grant{
		Rights:    someOf(w, Propose, Execute, Delegate),
		Actions:   pick(w, []string{"*"}, []string{"pay.*"}, []string{"*.send"}, []string{"pay.send", "mail.send"}, nil),
		Resources: pick(w, []string{"*"}, []string{"a/*"}, []string{"*/1"}, []string{"a/2", "b/*"}, nil),
		Purposes:  pick(w, nil, nil, []string{"re*"}, []string{"*t", "tax"}),
		MaxAmount: pick(w, nil, nil, map[string]int64{"EUR": 50}, map[string]int64{"EUR": 500, "USD": 5}),
		Budgets:   pick(w, nil, nil, nil, []Budget{{Unit: "USD", Limit: 1e6, Per: Total}}),
		Expires:   pick(w, time.Time{}, time.Time{}, time.Time{}, noon.Add(time.Minute), noon.Add(time.Hour)),
	}
}

func (w *world) declare(narrowed bool) {
	d := Declared{Principals: map[string]Principal{"clerk": {ID: "clerk"}}, Grants: []Grant{
		{Name: "clerk", To: "clerk", Rights: []Right{Propose}, Actions: []string{"*"}, Resources: []string{"*"}},
	}}
	for _, id := range []string{"ann", "bob", "cat"} {
		if !narrowed || w.IntN(10) > 0 {
			d.Principals[id] = Principal{ID: id, Kind: Agent, Groups: someOf(w, "staff")}
		}
	}
	for i, to := range []string{"ann", "bob", "group:staff"} {
		grant := Grant{Rights: []Right{Propose, Execute, Delegate}, Actions: []string{"*"}, Resources: []string{"*"}}
		grant.Depth = MaxDepth
		if narrowed {
			grant = w.terms()
			grant.Rights = append(grant.Rights, someOf(w, Approve)...)
			grant.Depth = pick(w, 1, MaxDepth, MaxDepth)
		}
		grant.Name = fmt.Sprint("top", i)
		grant.To = to
		d.Grants = append(d.Grants, grant)
	}
	w.Apply(Update{Declared: &d})
}

func (w *world) admit(id string, madeWith ...string) {
	token := Token{ID: fmt.Sprint("tk", len(w.tokens)), Principal: id, MadeWith: madeWith, Expires: pick(w, time.Time{}, time.Time{}, noon.Add(time.Minute))}
	w.tokens = append(w.tokens, token)
	w.Apply(Update{Tokens: []Token{token}})
}

func (w *world) delegate(name string) {
	maker := pick(w, w.tokens...)
	held := w.grantsHeldBy(w.principalByID(maker.Principal))
	if len(held) == 0 {
		return
	}
	terms := w.terms()
	d := Delegation{
		Name: name, Parent: pick(w, held...).Name, To: pick(w, "cat", maker.Principal+"/"+name, maker.Principal+"/"+name),
		Actions: terms.Actions, Resources: terms.Resources, Purposes: terms.Purposes, MaxAmount: terms.MaxAmount, Budgets: terms.Budgets,
	}
	grant, refused := w.Delegate(Actor{ID: maker.Principal, Token: maker.ID}, d, noon)
	if refused != nil {
		return
	}
	w.Apply(Update{Delegated: []Grant{grant}})
	if d.To != "cat" {
		w.ids = append(w.ids, d.To)
		w.admit(d.To, append(slices.Clone(maker.MadeWith), maker.ID)...)
	}
}

func newWorld(seed uint64) *world {
	w := &world{Graph: NewGraph(), Rand: rand.New(rand.NewPCG(seed, 0)), ids: []string{"ann", "bob", "cat"}}
	w.declare(false)
	for _, id := range append(someOf(w, "bob", "cat", "cat"), "ann") {
		w.admit(id)
	}
	for i := range 14 {
		w.delegate(fmt.Sprint("d", i))
	}
	if w.IntN(4) > 0 {
		w.declare(true)
	}
	last := Update{Revoked: []string{fmt.Sprint("d", w.IntN(14))}, Restoring: w.IntN(20) == 0}
	if i := w.IntN(2 * len(w.tokens)); i < len(w.tokens) {
		w.tokens[i].Revoked = true
		last.Tokens = w.tokens[i : i+1]
	}
	for range w.IntN(3) {
		scope := Scope{Principal: pick(w, "", pick(w, w.ids...), pick(w, w.ids...)), Action: pick(w, "", "", "pay.*", "*.send"), Target: pick(w, "", "", "post")}
		last.Freezes = append(last.Freezes, FreezeOrder{Scope: scope})
	}
	w.Apply(last)
	return w
}

// decides asks Decide whether a principal, signing in now, can use a right. grant is ignored for approving.
func (w *world) decides(id string, right Right, grant string, req Request, now time.Time) bool {
	return slices.ContainsFunc(w.tokens, func(token Token) bool {
		if token.Principal != id || !token.Live(now) {
			return false
		}
		actor := Actor{ID: id, Token: token.ID}
		q := Question{Request: req, Proposer: Actor{ID: "clerk"}}
		switch right {
		case Approve:
			q.Approvers = []Actor{actor}
			return len(w.Decide(q, now).Approvers) == 1
		case Execute:
			q.Executor = &actor
			q.ChargedGrants = &GrantPair{Propose: "clerk", Execute: grant}
		default:
			q.Proposer = actor
			q.ChargedGrants = &GrantPair{Propose: grant}
		}
		r := w.Decide(q, now)
		return r.Denied == nil && r.Frozen == nil
	})
}

// shows reads an answer as a person would.
func shows(s GrantStatus, id string, right Right, req Request) bool {
	most, capped := s.MaxAmount[req.Unit]
	amountFits := req.Amount == nil || (!s.NoAmounts && (s.Units == nil || slices.Contains(s.Units, req.Unit)) && (!capped || *req.Amount <= most))
	covers := MatchAny(s.Actions, req.Action) && MatchAny(s.Resources, req.Resources[0]) && (s.Purposes == nil || MatchAny(s.Purposes, req.Purpose))
	return amountFits && covers && slices.ContainsFunc(s.Holders, func(h Holder) bool {
		return h.ID == id && slices.Contains(h.Rights, right) && !slices.Contains(h.Held[right], req.Action)
	})
}

func TestTheSurveyAgreesWithDecide(t *testing.T) {
	met := map[string]int{}
	for seed := range uint64(300) {
		w := newWorld(seed)
		now := noon.Add(pick(w, 0, 2*time.Minute))
		w.declared.add(&Grant{Name: "admin", To: "admin", Rights: []Right{Administer}})
		survey := func(f GrantFilter) Survey {
			return w.Survey(Principal{ID: "admin"}, f, maps.All(actionTargets), math.MaxInt, now)
		}
		all := survey(GrantFilter{IncludeDead: true}).Grants
		for range 5 {
			action := pick(w, "pay.send", "pay.refund", "mail.send")
			req := Request{
				Action: action, Target: actionTargets[action], Resources: []string{pick(w, someResources...)}, Purpose: pick(w, somePurposes...),
				Amount: pick(w, nil, new(int64(5)), new(int64(100))), Unit: pick(w, "EUR", "USD", "GBP"),
			}
			asked := survey(GrantFilter{Action: action, Resource: req.Resources[0]}).Grants
			for _, id := range w.ids {
				for _, right := range []Right{Propose, Execute, Approve} {
					grants := all
					if right == Approve {
						grants = all[:1] // Decide does not say by which grant an approval counts
					}
					for _, grant := range grants {
						says := func(list []GrantStatus) bool {
							return slices.ContainsFunc(list, func(s GrantStatus) bool {
								return (right == Approve || s.Name == grant.Name) && shows(s, id, right, req)
							})
						}
						want := w.decides(id, right, grant.Name, req, now)
						if says(all) != want || says(asked) != want {
							t.Fatalf("seed %d: %s can %s %+v by %+v: Decide says %v, the list %v, who-can %v", seed, id, right, req, grant, want, says(all), says(asked))
						}
						if want {
							met["able to "+string(right)]++
						}
					}
				}
			}
		}
		for _, s := range all {
			for kind, is := range map[string]bool{
				"narrowed": s.Given != nil && s.Dead == nil, "nothing left": s.Dead != nil && s.Dead.Code == NothingLeft, "no amounts": s.NoAmounts,
				"frozen": s.idleness() == 1, "locked out": s.Dead == nil && s.idleness() == 2, "deep": len(s.Through) > 1 && s.Dead == nil,
			} {
				if is {
					met[kind]++
				}
			}
		}
	}
	if len(met) != 9 || slices.Min(slices.Collect(maps.Values(met))) < 20 {
		t.Errorf("the worlds are too much alike: %v", met)
	}
}

func TestWhoCanSignIn(t *testing.T) {
	g := NewGraph()
	g.Apply(Update{
		Declared: &Declared{Issuers: map[string]Kind{"sso": Human}, Principals: map[string]Principal{
			"ann": {ID: "ann", Kind: Human}, "bot": {ID: "bot", Kind: Agent}, "new": {ID: "new", Kind: Agent, Aliases: []string{"old"}},
			"pod": {ID: "pod", Kind: Service, Aliases: []string{SPIFFEScheme + "acme/pod"}},
		}},
		Delegated: []Grant{{Name: "d", To: "ann/help", By: &Actor{ID: "ann", Claim: &Claim{Issuer: "sso"}}, VouchedUntil: noon.Add(time.Hour)}},
		Tokens:    []Token{{ID: "1", Principal: "old"}, {ID: "2", Principal: "ann/help"}},
	})
	for id, want := range map[string]Door{"ann": ByIssuer, "bot": "", "new": ByToken, "pod": ByCertificate, "ann/help": ByToken, "ann/other": ""} {
		if door, why := g.door(id, noon); door != want || (why == nil) != (want != "") {
			t.Errorf("%s signs in by %q (%v), want %q", id, door, why, want)
		}
	}
	if door, _ := g.door("ann/help", noon.Add(time.Hour)); door != "" {
		t.Error("a sub-agent signs in after its root's sign-in has lapsed")
	}
}

func crowd(t testing.TB, size int) (survey func(GrantFilter) Survey) {
	g := NewGraph()
	g.Apply(Update{Declared: &Declared{
		Principals: map[string]Principal{"boss": {ID: "boss"}},
		Grants:     []Grant{{Name: "top", To: "boss", Rights: []Right{Execute, Delegate}, Actions: []string{"*"}, Resources: []string{"*"}, Depth: 1}},
	}})
	for i := range size {
		grant, refused := g.Delegate(Actor{ID: "boss"}, Delegation{Name: fmt.Sprintf("d%06d", i), Parent: "top", To: fmt.Sprint("boss/", i)}, noon)
		if refused != nil {
			t.Fatal(refused)
		}
		g.Apply(Update{Delegated: []Grant{grant}, Tokens: []Token{{ID: grant.Name, Principal: grant.To, MadeWith: []string{"boss's"}}}})
	}
	return func(f GrantFilter) Survey {
		return g.Survey(Principal{ID: "boss"}, f, maps.All(actionTargets), 10, noon)
	}
}

func TestASurveySaysWhenItHasNotCountedAll(t *testing.T) {
	survey := crowd(t, maxSurveyed+1)
	if s := survey(GrantFilter{Fold: true}); !s.Incomplete || len(s.Grants) != 1 || s.Grants[0].Below != maxSurveyed {
		t.Errorf("incomplete: %v, with %d grants on top", s.Incomplete, len(s.Grants))
	}
	if s := survey(GrantFilter{Count: true, After: fmt.Sprintf("d%06d", maxSurveyed-1)}); len(s.Grants) != 2 {
		t.Errorf("the last page has %d grants", len(s.Grants))
	}
}

func BenchmarkSurveyOfAThousandSubAgents(b *testing.B) {
	survey := crowd(b, 1000)
	for b.Loop() {
		survey(GrantFilter{Fold: true, Count: true})
	}
}
