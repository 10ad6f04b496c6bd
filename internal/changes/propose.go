// Package changes makes a new bundle, token or passkey wait for approval, where the active bundle has a `changes`
// rule. The change becomes an ordinary intent of a built-in action: [Proposer] proposes it, people approve
// it like a payment, and the kernel sends it to [Target], which amends authority.
package changes

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/planning"
	"github.com/remit/remit/ledger"
)

// The plan that approvers see covers the latest plannedIntents, and fits into an intent's params.
const (
	plannedIntents = 20_000
	plannedLines   = 40
	plannedRunes   = 300
)

// maxWaiting is how many earlier proposals of the same bundle are looked at.
const maxWaiting = 100

// Proposer proposes the built-in actions. Nothing else may, so Remit vouches for their params.
type Proposer struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Kernel    *kernel.Kernel
	Planning  *planning.Service
}

// params are those of a built-in action.
type params map[string]any

// madeAgainst says what must stay as it is for a change to hold: among teams the root's files and one team's
// folder, and otherwise the whole bundle.
func (p params) madeAgainst(active *bundle.Bundle, team string) params {
	p["active"] = active.Digest
	if active.Teams != nil {
		p["team"] = team
		p["rests_on"] = active.Parts.Pin(team)
	}
	return p
}

// ProposeBundle asks for a bundle to be approved. Asking again gives the intent that still waits.
func (p *Proposer) ProposeBundle(ctx context.Context, caller authority.Actor, active, candidate *bundle.Bundle, note string) (*intent.Intent, error) {
	asked := params{"active": active.Digest, "candidate": candidate.Digest}
	resource := "bundle/" + candidate.Digest
	team, onePart := candidate.OnlyChangeFrom(active)
	if onePart {
		asked.madeAgainst(active, team)["files"] = candidate.Parts[team]
		resource = authority.PartResource(team, candidate.Parts[team])
	}
	waiting, err := p.waiting(ctx, caller, resource, func(earlier string) (bool, error) {
		if !onePart {
			return earlier == active.Digest, nil
		}
		parts, err := p.Authority.Bundles.Parts(ctx, earlier)
		return parts.Pin(team) == active.Parts.Pin(team), err
	})
	if waiting != nil || err != nil {
		return waiting, err
	}
	asked["plan"], err = p.planInWords(ctx, active, candidate, team)
	if err != nil {
		return nil, err
	}
	if err := p.Authority.Bundles.Store(ctx, candidate, active); err != nil {
		return nil, err
	}
	return p.Kernel.ProposeBuiltIn(ctx, caller, authority.ApplyBundle, note, asked)
}

// waiting finds the caller's earlier proposal of the same change, if the bundle that it was made under still holds.
func (p *Proposer) waiting(ctx context.Context, caller authority.Actor, resource string, holds func(digest string) (bool, error)) (*intent.Intent, error) {
	found, err := p.Ledger.Intents(ctx, ledger.IntentFilter{
		States: []intent.State{intent.AwaitingApproval, intent.Approved}, Action: authority.ApplyBundle, Resource: resource, Party: caller.ID,
	}, ledger.IntentCursor{}, maxWaiting)
	if err != nil {
		return nil, err
	}
	for _, in := range found {
		current, err := holds(in.Bundle)
		if err != nil {
			return nil, err
		}
		// After a restore it may have no executor, and then approving it would change nothing.
		if current && p.Authority.MayStillPropose(in.Proposer) && in.Executor != nil {
			return &in, nil
		}
	}
	return nil, nil
}

func (p *Proposer) planInWords(ctx context.Context, active, candidate *bundle.Bundle, team string) (lines []any, err error) {
	since, err := p.Ledger.ProposedBackOf(ctx, []string{authority.AllOfTeam(team)}, plannedIntents)
	if err != nil {
		return nil, err
	}
	report, err := p.Planning.Compare(ctx, active, candidate, team, since, func(planning.PlanStep) error { return nil })
	if err != nil {
		return nil, err
	}
	report.Outline = report.Cut(plannedLines)
	for _, line := range report.Lines() {
		if runes := []rune(line); len(runes) > plannedRunes {
			line = string(runes[:plannedRunes]) + "… (cut short; see `remit bundle diff`)"
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// ProposeToken makes a secret that signs nobody in until others approve. Only its hash is in the intent.
func (p *Proposer) ProposeToken(ctx context.Context, caller authority.Actor, active *bundle.Bundle, principal string, ttl time.Duration) (access.Issued, error) {
	issued := access.NewToken()
	lifetime := untilRevoked
	if ttl > 0 {
		lifetime = ttl.String()
	}
	in, err := p.Kernel.ProposeBuiltIn(ctx, caller, authority.CreateToken, "", params{
		"principal": principal, "holder": caller.ID, "hash": hex.EncodeToString(issued.Hash), "ttl": lifetime,
	}.madeAgainst(active, active.TeamOf(principal)))
	issued.Intent = in
	return issued, err
}

// ProposePasskey asks for a passkey's confirmation to be approved.
func (p *Proposer) ProposePasskey(ctx context.Context, caller authority.Actor, active *bundle.Bundle, key authority.Passkey, note string) (*intent.Intent, error) {
	return p.Kernel.ProposeBuiltIn(ctx, caller, authority.ConfirmPasskey, note, params{
		"principal": key.Principal, "fingerprint": key.Fingerprint, "site": key.Site,
	}.madeAgainst(active, active.TeamOf(key.Principal)))
}

const untilRevoked = "until revoked"
