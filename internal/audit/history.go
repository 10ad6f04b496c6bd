package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/receipts"
)

// history is authority as it stood at one position of the log. A receipt that narrows authority comes
// after every attempt that did not see it, so positions decide what counts, not clocks.
type history struct {
	graph   *authority.Graph
	freezes []authority.FreezeOrder
	// The active bundle is compiled only once an intent needs it.
	digest   string
	files    bundle.Files
	compiled *bundle.Bundle

	delegations int
}

// pruneEvery is the number of delegations between two sweeps of those that have run out.
const pruneEvery = 50_000

func newHistory() history { return history{graph: authority.NewGraph()} }

func (h *history) apply(e *receipts.Entry) (err error) {
	var update authority.Update
	switch e.Outcome {
	case receipts.OutcomeBundleApplied:
		h.digest = e.Subject
		h.files = e.Files
		h.compiled = nil
	case "grant_delegated":
		update.Delegated, err = h.delegated(e)
	case "grant_revoked":
		update.Revoked = []string{e.Subject}
	case "frozen", "thawed":
		var scope authority.Scope
		err = json.Unmarshal(e.Terms, &scope)
		h.freezes = slices.DeleteFunc(h.freezes, func(f authority.FreezeOrder) bool { return f.Scope == scope })
		if e.Outcome == "frozen" {
			h.freezes = append(h.freezes, authority.FreezeOrder{Scope: scope, By: e.Actor, At: e.Time})
		}
	}
	if err != nil {
		return fmt.Errorf("reading its terms: %w", err)
	}
	update.Freezes = h.freezes
	h.graph.Apply(update)
	return nil
}

func (h *history) delegated(e *receipts.Entry) ([]authority.Grant, error) {
	var grant authority.Grant
	if err := json.Unmarshal(e.Terms, &grant); err != nil {
		return nil, err
	}
	if grant.By == nil || grant.Parent == "" {
		return nil, errors.New("they name no parent, or nobody who delegated")
	}
	if h.delegations++; h.delegations%pruneEvery == 0 {
		h.graph.Prune(e.Time)
	}
	return []authority.Grant{grant}, nil
}

func (h *history) bundle() (*bundle.Bundle, error) {
	if h.compiled != nil {
		return h.compiled, nil
	}
	if h.files == nil {
		return nil, errors.New("no bundle had been applied")
	}
	b, err := bundle.Load(h.files)
	if err != nil {
		return nil, fmt.Errorf("this program cannot load bundle %s; use one as new as the server: %w", h.digest, err)
	}
	h.compiled = b
	h.graph.Apply(authority.Update{Declared: new(b.Declared()), Freezes: h.freezes})
	return b, nil
}

// decidedUnder returns the active bundle, if that is the one that the decision names.
func (h *history) decidedUnder(decision *receipts.Receipt) (*bundle.Bundle, error) {
	if decision.Bundle != h.digest {
		return nil, fmt.Errorf("it was decided under bundle %.12s, and the active one was %.12s", decision.Bundle, h.digest)
	}
	return h.bundle()
}

// permits asks the graph again whether the decision's grants covered the attempt, whether a freeze held
// it, and whether those who approved it could.
//
// Release 1 went on deciding when claimed groups had lapsed. A log cannot be mended, so such an attempt
// is judged as it was then, without those groups, and reported as lapsed.
func (h *history) permits(s *Story, executor authority.Actor, decision *receipts.Receipt) (lapsed bool, err error) {
	if _, err := h.decidedUnder(decision); err != nil {
		return false, err
	}
	if len(decision.Grants) == 0 || slices.Contains(decision.Grants, "") {
		return false, errors.New("its decision names no grant")
	}
	question := authority.Question{
		Request: s.Request, Proposer: s.Proposer, Executor: &executor, Approvers: s.Approvers,
		ChargedGrants: &authority.GrantPair{Propose: decision.Grants[0], Execute: decision.Grants[len(decision.Grants)-1]},
	}
	ruling := h.graph.Decide(question, decision.Time)
	lapsed = ruling.Denied != nil && ruling.Denied[0].Code == authority.GroupsLapsed
	if lapsed {
		question.Proposer = withoutLapsedGroups(s.Proposer, decision.Time)
		question.Executor = new(withoutLapsedGroups(executor, decision.Time))
		ruling = h.graph.Decide(question, decision.Time)
	}
	switch {
	case ruling.Denied != nil:
		return lapsed, fmt.Errorf("it had no authority under %q at %s (%s)", decision.Grants, decision.Time.Format(time.RFC3339), ruling.Denied[0].Code)
	case ruling.Frozen != nil:
		return lapsed, fmt.Errorf("it was begun although %s", ruling.Frozen.Message)
	}
	// Release 1 counted the approvals of those who were frozen.
	return lapsed, seated(decision, slices.Concat(ruling.Approvers, ruling.FrozenApprovers))
}

func withoutLapsedGroups(a authority.Actor, at time.Time) authority.Actor {
	if a.Claim != nil && !at.Before(a.Claim.GroupsUntil) {
		a.Claim = &authority.Claim{Issuer: a.Claim.Issuer}
	}
	return a
}

// seated returns an error unless each seat that the decision asks for has an approver of its own.
func seated(decision *receipts.Receipt, approvers []authority.Principal) error {
	for _, group := range slices.Sorted(maps.Keys(decision.Requires)) {
		if have, need := len(decision.Seats[group]), decision.Requires[group]; have < need {
			return fmt.Errorf("it needed %d approvals from %s and had %d", need, group, have)
		}
		for _, id := range decision.Seats[group] {
			i := slices.IndexFunc(approvers, func(p authority.Principal) bool { return p.ID == id && maySit(decision, p, group) })
			if i < 0 {
				return fmt.Errorf("its decision counts %s for %s, who gave no approval, could not give one, is not in that group, or is counted twice", id, group)
			}
			approvers = slices.Delete(approvers, i, i+1)
		}
	}
	return nil
}

func maySit(decision *receipts.Receipt, p authority.Principal, group string) bool {
	fallback, has := decision.Fallbacks[group]
	return slices.Contains(p.Groups, group) || (has && !decision.Time.Before(fallback.From) && slices.Contains(p.Groups, fallback.Group))
}
