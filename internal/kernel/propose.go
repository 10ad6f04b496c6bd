package kernel

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// Proposal asks for one effect.
type Proposal struct {
	Action         string
	Params         map[string]any
	IdempotencyKey string
	Purpose        string
	Note           string
	// Evidence holds a handle for each slot.
	Evidence map[string]string

	compensates string
	releases    bool
	builtIn     bool
	// patient has it refused, and not denied, for what may pass, such as a freeze.
	patient bool
}

func (k *Kernel) newDraft(caller authority.Actor, p Proposal, execute bool) (*draft, error) {
	hasEffectKey, exact := ids.MatchEffectKey(p.IdempotencyKey)
	if hasEffectKey && !exact {
		return nil, refusal.InvalidField("idempotency_key",
			"it adds to the key of a task's effect, so the run would not hear of it and would ask again; gather the task, and use its key as it is")
	}
	if p.Action == "" {
		return nil, refusal.InvalidField("action", "it is required")
	}
	for _, err := range [...]error{
		refusal.CheckName("action", p.Action), refusal.CheckName("idempotency_key", p.IdempotencyKey), refusal.CheckName("purpose", p.Purpose), refusal.CheckNote("note", p.Note),
	} {
		if err != nil {
			return nil, err
		}
	}
	if authority.BuiltIn(p.Action) && !p.builtIn {
		return nil, refuseBuiltIn(p.Action)
	}
	params, err := action.NewParams(p.Params)
	if err != nil {
		return nil, invalidParams(err)
	}
	evidence, err := readEvidence(p.Evidence)
	if err != nil {
		return nil, err
	}
	return &draft{
		id: k.intentID(caller.ID, p.IdempotencyKey), proposer: caller, execute: execute, params: params, releases: p.releases, hasEffectKey: hasEffectKey,
		asked: pin.Content{Action: p.Action, Params: params.JSON, Purpose: p.Purpose, Note: p.Note, Compensates: p.compensates, Evidence: evidence},
	}, nil
}

// Propose creates an intent and decides it, or returns the one that the key made before.
func (k *Kernel) Propose(ctx context.Context, caller authority.Actor, p Proposal) (intent.Intent, error) {
	t, leave, err := k.submit(ctx, caller, p, false)
	if err != nil {
		return intent.Intent{}, err
	}
	leave()
	return t.in, nil
}

// ProposeAndExecute is Propose and then Execute. The intent, its decision and its first attempt
// share one commit.
func (k *Kernel) ProposeAndExecute(ctx context.Context, caller authority.Actor, p Proposal, wait time.Duration) (intent.Intent, error) {
	t, leave, err := k.submit(ctx, caller, p, true)
	if err != nil {
		return intent.Intent{}, err
	}
	return t.await(ctx, caller, leave, wait), nil
}

// ProposeBuiltIn is the only way to an intent of a built-in action. It is executed once it is approved.
func (k *Kernel) ProposeBuiltIn(ctx context.Context, caller authority.Actor, name, note string, params map[string]any) (*intent.Intent, error) {
	proposal := Proposal{Action: name, Params: params, Note: note, IdempotencyKey: rand.Text(), builtIn: true}
	in, err := k.ProposeAndExecute(ctx, caller, proposal, 0)
	return &in, err
}

// submit assumes that the key is new, which saves a read, and learns otherwise from the conflict.
func (k *Kernel) submit(ctx context.Context, caller authority.Actor, p Proposal, execute bool) (t *turn, leave func(), err error) {
	if p.IdempotencyKey == "" {
		return nil, nil, refusal.InvalidField("idempotency_key", "it is required; derive it from the task, so that a retry sends the same one")
	}
	d, err := k.newDraft(caller, p, execute)
	if err != nil {
		return nil, nil, err
	}
	leave, err = k.Requests.Admit(caller, k.targetOf(p.Action))
	if err != nil {
		return nil, nil, err
	}
	t = &turn{k: k}
	if err := t.loadIfPaced(ctx, k.targetOf(p.Action), d.id); err != nil {
		leave()
		return nil, nil, err
	}
	err = t.run(ctx, func(ctx context.Context) (*intent.Change, error) {
		if t.in.Version == 0 {
			if err := t.findByKey(ctx, d, caller, p.IdempotencyKey); err != nil {
				return nil, err
			}
		}
		if t.in.Version > 0 {
			return t.replay(ctx, d)
		}
		c, err := t.create(ctx, d)
		if err == nil && c.Intent.State == intent.AwaitingApproval {
			err = k.checkAwaiting(ctx, authority.Root(caller.ID))
		}
		if err == nil && p.patient {
			err = passingDenial(&c.Intent)
		}
		if _, refused := errors.AsType[*refusal.Error](err); refused {
			return nil, t.reconsider(ctx, d.id, err)
		}
		return c, err
	})
	if err != nil {
		leave()
		return nil, nil, err
	}
	return t, leave, nil
}

// keyReused refuses a draft whose key has made another intent. The key of a run's effect gets advice of
// its own, since under a new key the effect would happen twice.
func (d *draft) keyReused(format string, args ...any) error {
	if d.hasEffectKey {
		return refusal.New(refusal.Exists, refusal.KeyReused,
			"this effect has been asked for in other words, as intent %s; the run records that one's outcome, so do not use another key", d.id)
	}
	return refusal.New(refusal.Exists, refusal.KeyReused, format, args...)
}

func (k *Kernel) targetOf(name string) string {
	if act := k.Authority.Bundle().Action(name); act != nil {
		return act.Target
	}
	return ""
}

// CheckAwaiting refuses a principal that has as much awaiting approval as it may.
func (m Members) CheckAwaiting(ctx context.Context, root string) error {
	return m.Kernel.checkAwaiting(ctx, root)
}

func (k *Kernel) checkAwaiting(ctx context.Context, root string) error {
	n, err := k.Ledger.CountAwaiting(ctx, k.Authority.IDs(root)[root])
	if err == nil && n >= k.Requests.Limits.MaxAwaiting {
		return refusal.New(refusal.Exhausted, refusal.TooManyAwaiting, "%s has %d intents that await approval, which is the limit; cancel some, or call again in a minute", root, n).After(time.Minute)
	}
	team := k.Authority.TeamOfName(root)
	if err != nil || team == "" {
		return err
	}
	n, err = k.Ledger.CountAwaitingOfTeam(ctx, team)
	if err == nil && n >= k.Requests.Limits.MaxAwaitingPerTeam() {
		return refusal.New(refusal.Exhausted, refusal.TooManyAwaiting, "the team %s has %d intents that await approval, which is the limit; cancel some, or call again in a minute", team, n).After(time.Minute)
	}
	return err
}

// reconsider lets a refusal stand only if the bundle is the latest and the key is new. A caller that
// repeats a key must get its intent, whatever has happened to the action since.
func (t *turn) reconsider(ctx context.Context, id string, refused error) error {
	if err := t.confirmAuthority(ctx); err != nil {
		return err
	}
	switch err := t.load(ctx, id); {
	case errors.Is(err, ledger.ErrNotFound):
		return refused
	case err != nil:
		return err
	}
	return errAgain
}

// replay answers a proposal whose key already made an intent.
func (t *turn) replay(ctx context.Context, d *draft) (*intent.Change, error) {
	if err := t.confirmAuthority(ctx); err != nil {
		return nil, err
	}
	p, err := t.k.Authority.Caller(d.proposer)
	if err != nil {
		return nil, err
	}
	if t.in.Recovered {
		return t.replayRecovered(ctx, d, p)
	}
	if !p.MaySee(&t.in) && !p.May(authority.Propose, t.in.Request) {
		return nil, d.keyReused("another sub-agent of %s has used this idempotency key; choose another", authority.Root(p.ID))
	}
	stored, err := pin.Open(t.in.Content, t.in.Digest)
	switch {
	case errors.Is(err, pin.ErrErased):
		return nil, d.keyReused("this idempotency key made intent %s, which is %s and whose params have been erased", t.in.ID, t.in.State)
	case err != nil:
		return nil, err
	case !stored.AsksSame(d.asked):
		return nil, d.keyReused("this idempotency key made intent %s, with another action, params, purpose or evidence; use a new key for a new request", t.in.ID)
	case !d.execute || !t.in.State.Waiting():
		return nil, nil
	}
	return t.requestExecution(ctx, d.proposer, p)
}

func refuseBuiltIn(name string) error {
	return refusal.New(refusal.Invalid, refusal.UnknownAction, "action: %s is not proposed by hand; ApplyBundle, CreateToken and ConfirmPasskey do that when the bundle asks for approval", name).At("action")
}
