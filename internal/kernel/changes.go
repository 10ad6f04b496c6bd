package kernel

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// The plan that approvers see covers the latest plannedIntents, and fits into an intent's params.
const (
	plannedIntents = 20_000
	plannedLines   = 40
	plannedRunes   = 300
)

// proposeBundle asks for a bundle to be approved. Asking again gives the intent that still waits.
func (k *Kernel) proposeBundle(ctx context.Context, caller authority.Actor, active, candidate *bundle.Bundle, note string) (*intent.Intent, error) {
	waiting, err := k.ledger.Intents(ctx, ledger.IntentFilter{
		States: []intent.State{intent.AwaitingApproval, intent.Approved}, Action: authority.ApplyBundle, Resource: "bundle/" + candidate.Digest, Party: caller.ID,
	}, ledger.IntentCursor{}, chunkSize)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(waiting, func(in intent.Intent) bool {
		gone := ask(k, func(g *authority.Graph, now time.Time) *authority.Reason {
			_, gone := g.Proposer(in.Proposer, now)
			return gone
		})
		// After a restore it may have no executor, and then approving it would change nothing.
		return in.Bundle == active.Digest && gone == nil && in.Executor != nil
	}); i >= 0 {
		return &waiting[i], nil
	}
	lines, err := k.planInWords(ctx, active, candidate)
	if err != nil {
		return nil, err
	}
	if err := k.ledger.StoreBundle(ctx, candidate.Digest, candidate.Files); err != nil {
		return nil, err
	}
	return k.proposeChange(ctx, caller, authority.ApplyBundle, note, map[string]any{"active": active.Digest, "candidate": candidate.Digest, "plan": lines})
}

func (k *Kernel) planInWords(ctx context.Context, active, candidate *bundle.Bundle) (lines []any, err error) {
	since, err := k.ledger.ProposedBack(ctx, plannedIntents)
	if err != nil {
		return nil, err
	}
	report, err := k.plan(ctx, active, candidate, since, func(PlanStep) error { return nil })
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

// proposeToken makes a secret that signs nobody in until others approve. Only its hash is in the intent.
func (k *Kernel) proposeToken(ctx context.Context, caller authority.Actor, active *bundle.Bundle, principal string, ttl time.Duration) (Issued, error) {
	secret := TokenPrefix + rand.Text()
	id, hash := hashToken(secret)
	lifetime := untilRevoked
	if ttl > 0 {
		lifetime = ttl.String()
	}
	in, err := k.proposeChange(ctx, caller, authority.CreateToken, "", map[string]any{
		"active": active.Digest, "principal": principal, "holder": caller.ID, "hash": hex.EncodeToString(hash), "ttl": lifetime,
	})
	return Issued{Secret: secret, ID: id, Intent: in}, err
}

const untilRevoked = "until revoked"

// proposeChange is the only way to an intent of a built-in action, so Remit vouches for its params.
func (k *Kernel) proposeChange(ctx context.Context, caller authority.Actor, name, note string, params map[string]any) (*intent.Intent, error) {
	in, err := k.ProposeAndExecute(ctx, caller, Proposal{Action: name, Params: params, Note: note, IdempotencyKey: rand.Text(), builtIn: true}, 0)
	return &in, err
}

func refuseBuiltIn(name string) error {
	err := fail(Invalid, UnknownAction, "action: %s is not proposed by hand; ApplyBundle and CreateToken do that when the bundle asks for approval", name)
	err.Field = "action"
	return err
}
