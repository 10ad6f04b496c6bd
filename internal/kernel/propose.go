package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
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
	builtIn     bool
}

func (k *Kernel) newDraft(caller authority.Actor, p Proposal, execute bool) (*draft, error) {
	if p.Action == "" {
		return nil, InvalidField("action", "it is required")
	}
	for _, err := range [...]error{
		checkName("action", p.Action), checkName("idempotency_key", p.IdempotencyKey), checkName("purpose", p.Purpose), checkNote("note", p.Note),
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
		id: k.intentID(caller.ID, p.IdempotencyKey), proposer: caller, execute: execute, params: params,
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
	return t.await(ctx, leave, wait), nil
}

// submit assumes that the key is new, which saves a read, and learns otherwise from the conflict.
func (k *Kernel) submit(ctx context.Context, caller authority.Actor, p Proposal, execute bool) (t *turn, leave func(), err error) {
	if p.IdempotencyKey == "" {
		return nil, nil, InvalidField("idempotency_key", "it is required; derive it from the task, so that a retry sends the same one")
	}
	d, err := k.newDraft(caller, p, execute)
	if err != nil {
		return nil, nil, err
	}
	if leave, err = k.admit(caller, k.targetOf(p.Action)); err != nil {
		return nil, nil, err
	}
	t = &turn{k: k}
	if err := t.loadIfPaced(ctx, k.targetOf(p.Action), d.id); err != nil {
		leave()
		return nil, nil, err
	}
	err = t.run(ctx, func(ctx context.Context) (*intent.Change, error) {
		if t.in.Version == 0 {
			if err := t.placeKey(ctx, d, caller, p.IdempotencyKey); err != nil {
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
		if _, refused := errors.AsType[*Error](err); refused {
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

func (k *Kernel) targetOf(name string) string {
	if act := k.edition().bundle.Action(name); act != nil {
		return act.Target
	}
	return ""
}

// admit charges a request to its caller's rate and takes a place for it.
func (k *Kernel) admit(caller authority.Actor, target string) (leave func(), err error) {
	if err := k.rates.take(authority.Root(caller.ID)); err != nil {
		return nil, err
	}
	return k.requests.enterFor(authority.Root(caller.ID), target)
}

// admitPersonal is admit for a change that calls no target, such as Cancel, which a full gate must not stop.
func (k *Kernel) admitPersonal(caller authority.Actor) (leave func(), err error) {
	if err := k.rates.take(authority.Root(caller.ID)); err != nil {
		return nil, err
	}
	return k.requests.pass()
}

func (k *Kernel) checkAwaiting(ctx context.Context, root string) error {
	n, err := k.ledger.CountAwaiting(ctx, k.idsOf(root)[root])
	if err == nil && n >= k.limits.MaxAwaiting {
		return fail(Exhausted, TooManyAwaiting, "%s has %d intents that await approval, which is the limit; cancel some, or call again in a minute", root, n).after(time.Minute)
	}
	return err
}

// reconsider lets a refusal stand only if the bundle is the latest and the key is new. A caller that
// repeats a key must get its intent, whatever has happened to the action since.
func (t *turn) reconsider(ctx context.Context, id string, refusal error) error {
	if err := t.checkNews(ctx); err != nil {
		return err
	}
	switch err := t.load(ctx, id); {
	case errors.Is(err, ledger.ErrNotFound):
		return refusal
	case err != nil:
		return err
	}
	return errAgain
}

// replay answers a proposal whose key already made an intent.
func (t *turn) replay(ctx context.Context, d *draft) (*intent.Change, error) {
	if err := t.checkNews(ctx); err != nil {
		return nil, err
	}
	p, err := t.k.principal(d.proposer)
	if err != nil {
		return nil, err
	}
	if t.in.Recovered {
		return t.replayRecovered(ctx, d, p)
	}
	if !t.k.maySee(p, &t.in) && !t.k.may(p, authority.Propose, &t.in) {
		return nil, fail(Exists, KeyReused, "another sub-agent of %s has used this idempotency key; choose another", authority.Root(p.ID))
	}
	stored, err := pin.Open(t.in.Content, t.in.Digest)
	switch {
	case errors.Is(err, pin.ErrErased):
		return nil, fail(Exists, KeyReused, "this idempotency key made intent %s, which is %s and whose params have been erased", t.in.ID, t.in.State)
	case err != nil:
		return nil, err
	case !stored.AsksSame(d.asked):
		return nil, fail(Exists, KeyReused, "this idempotency key made intent %s, with another action, params, purpose or evidence; use a new key for a new request", t.in.ID)
	case !d.execute || !t.in.State.Waiting():
		return nil, nil
	}
	return t.requestExecution(ctx, d.proposer, p)
}
