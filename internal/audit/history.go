package audit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/receipts"
)

// history is authority as it stood at one position of the log. A receipt that narrows authority comes
// after every attempt that did not see it, so positions decide what counts, not clocks.
type history struct {
	graph *authority.Graph
	chain chronicle.Reader
	// The active bundle is compiled only once an intent needs it: from files, or else by load.
	files    bundle.Files
	load     func(digest string) (*bundle.Bundle, error)
	compiled *bundle.Bundle
	// earlier is the latest bundle that was compiled before this one. They may share teams' folders.
	earlier *bundle.Bundle
	failure error
	// withheld says that the export leaves out the authority chain.
	withheld bool

	pruneAt int
}

// pruneAfter is the least number of new delegations and tokens between two sweeps of those that have run out.
const pruneAfter = 50_000

func newHistory() history {
	return history{graph: authority.NewGraph(), earlier: &bundle.Bundle{}, pruneAt: pruneAfter}
}

func (h *history) apply(e *receipts.Entry) error {
	update, err := h.chain.Read(&e.Receipt, nil)
	if err != nil {
		return err
	}
	if e.Outcome == receipts.OutcomeBundleApplied {
		h.files = e.Files
		if h.compiled != nil && h.compiled.Teams != nil {
			h.earlier = h.compiled
		}
		h.compiled = nil
		h.failure = nil
	}
	h.graph.Apply(update)
	if h.graph.Size() > h.pruneAt {
		h.graph.Prune(e.Time)
		h.pruneAt = 2*h.graph.Size() + pruneAfter
	}
	return nil
}

// errNoFiles says that the active bundle is withheld, or is missing and has been reported so.
var errNoFiles = errors.New("the export lacks the bundle")

func (h *history) bundle() (*bundle.Bundle, error) {
	switch {
	case h.compiled != nil || h.failure != nil:
		return h.compiled, h.failure
	case h.withheld:
		return nil, errNoFiles
	case h.chain.Bundle == "":
		return nil, errors.New("no bundle had been applied")
	case h.load != nil:
		h.compiled, h.failure = h.load(h.chain.Bundle)
	case h.files == nil:
		return nil, errNoFiles
	default:
		h.compiled, h.failure = bundle.Load(h.files, h.earlier)
		if h.failure != nil {
			h.failure = fmt.Errorf("this program cannot load bundle %s; use one as new as the server: %w", h.chain.Bundle, h.failure)
		}
	}
	if h.failure != nil {
		h.compiled = nil
		return nil, h.failure
	}
	h.graph.Apply(h.chain.Declare(h.compiled.Declared()))
	return h.compiled, nil
}

// partResource is the resource under which a new bundle could have been approved as a change of one part
// of the active one. It is empty if it changes more.
func (h *history) partResource(active *bundle.Bundle, applied *receipts.Entry) (string, error) {
	var parts bundle.Parts
	switch {
	case active.Teams == nil:
		return "", nil
	case h.load != nil:
		b, err := h.load(applied.Subject)
		if err != nil {
			return "", err
		}
		parts = b.Parts
	case applied.Files == nil:
		return "", errNoFiles
	default:
		parts = bundle.Files(applied.Files).Parts()
	}
	differing := parts.Differing(active.Parts)
	if len(differing) != 1 {
		return "", nil
	}
	return authority.PartResource(differing[0], parts[differing[0]]), nil
}

// decidedUnder returns the active bundle, if that is the one that the decision names.
func (h *history) decidedUnder(decision *receipts.Receipt) (*bundle.Bundle, error) {
	if decision.Bundle != h.chain.Bundle && !h.withheld {
		return nil, fmt.Errorf("it was decided under bundle %.12s, and the active one was %.12s", decision.Bundle, h.chain.Bundle)
	}
	return h.bundle()
}

// permits asks the graph again whether the decision's grants covered the attempt, whether a freeze held
// it, and whether those who approved it could. With usage, it also prices the attempt again.
//
// Release 1 went on deciding when claimed groups had lapsed. A log cannot be mended, so such an attempt
// is judged as it was then, without those groups, and reported as lapsed.
func (h *history) permits(s *Story, attempt, decision *receipts.Receipt, usage authority.Usage) (lapsed bool, err error) {
	if _, err := h.decidedUnder(decision); err != nil {
		return false, err
	}
	if len(decision.Grants) == 0 || slices.Contains(decision.Grants, "") {
		return false, errors.New("its decision names no grant")
	}
	executor := actor(attempt)
	question := authority.Question{
		Request: s.Request, Proposer: s.Proposer, Executor: &executor, Approvers: s.Approvers, Reprice: usage != nil, Usage: usage,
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
	case ruling.Denied != nil && ruling.Denied[0].Code == authority.BudgetExceeded:
		overspent, _, _ := strings.Cut(ruling.Denied[0].Message, ";")
		return lapsed, fmt.Errorf("it overspent a budget: %s", overspent)
	case ruling.Denied != nil:
		return lapsed, fmt.Errorf("it had no authority under %q at %s (%s)", decision.Grants, decision.Time.Format(time.RFC3339), ruling.Denied[0].Code)
	case ruling.Frozen != nil:
		return lapsed, fmt.Errorf("it was begun although %s", ruling.Frozen.Message)
	case question.Reprice:
		err = checkCharges(ruling, decision, attempt)
	}
	// Release 1 counted the approvals of those who were frozen.
	return lapsed, cmp.Or(seated(decision, slices.Concat(ruling.Approvers, ruling.FrozenApprovers)), err)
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
			if slices.Contains(decision.Signed, group) && !approvers[i].Signed {
				return fmt.Errorf("its decision counts %s for %s, whose approvals must be signed, and that one is not", id, group)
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

// signedIn returns an error unless the token that a receipt names was its actor's.
func (h *history) signedIn(r *receipts.Receipt) error {
	id := actor(r).Token
	if id == "" {
		return nil
	}
	if _, err := h.bundle(); err != nil {
		return err
	}
	if token, known := h.graph.Token(id); !known || h.graph.Canonical(token.Principal) != h.graph.Canonical(r.Actor) {
		return fmt.Errorf("the authority chain has never given %s the token %s", r.Actor, id)
	}
	return nil
}

// signed returns an error unless an approval's assertion was made with its actor's confirmed passkey.
func (h *history) signed(r *receipts.Receipt, installation string) error {
	if _, err := h.bundle(); err != nil {
		return err
	}
	key, _ := h.graph.Passkey(r.Assertion.Passkey)
	if !key.Signs() || key.Principal != h.graph.Canonical(r.Actor) {
		return fmt.Errorf("%.64s was not a confirmed passkey of %s", r.Assertion.Passkey, r.Actor)
	}
	approved := receipts.Approved{Intent: r.Chain, Digest: r.Digest}
	if err := r.Assertion.Approves(installation, r.Actor, approved, key.PublicKey, key.Site); err != nil {
		return fmt.Errorf("its signature is bad: %w", err)
	}
	return nil
}

// ifJudgeable drops the error that only says that there is no bundle to judge by.
func ifJudgeable(err error) error {
	if errors.Is(err, errNoFiles) {
		return nil
	}
	return err
}
