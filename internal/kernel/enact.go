package kernel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// ownTarget is the connector of the built-in actions. Its target is the ledger, where a change, its
// authority receipt and its marker commit together, so that readback and fence are exact.
type ownTarget struct{ k *Kernel }

// change is the pinned call of a built-in action.
type change struct {
	Active, Candidate    string
	Principal, Hash, TTL string
}

// enacted is the result of a change: the digest of the bundle, or the id of the token.
type enacted struct {
	Subject string `json:"subject"`
}

func (ownTarget) Address() (string, error) { return "", nil }
func (ownTarget) Close()                   {}

func (o ownTarget) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	in, err := o.k.ledger.Intent(ctx, env.IntentID)
	if err != nil {
		return connector.NotSent(err)
	}
	enact, err := o.prepare(ctx, env.Action, req)
	if err != nil {
		return connector.NotSent(err)
	}
	var done ledger.Enactment
	err = o.k.amendAfter(ctx, &in.Proposer, func(ctx context.Context) (_ func(*amender) error, err error) {
		done, err = o.k.ledger.Enactment(ctx, in.ID)
		return func(a *amender) error {
			switch {
			case done.Subject != "":
				return nil
			case env.Attempt <= done.Fenced:
				return errFenced
			}
			if err := cmp.Or(a.mustAdminister(), enact(a)); err != nil {
				return err
			}
			r := &a.Steps[0].Receipt
			a.Enacts, r.Link, r.Digest, done.Subject = in.ID, in.ID, in.Digest, r.Subject
			return nil
		}, err
	})
	refusal, refused := errors.AsType[*Error](err)
	switch {
	case refused:
		return connector.Reply{Reply: intent.Reply{Outcome: intent.OutcomeRefused, Message: refusal.Message}}
	case errors.Is(err, errFenced):
		return connector.NotSent(err)
	case err != nil:
		return connector.Unknown("the ledger did not say whether it made the change")
	}
	return answer(enacted{done.Subject})
}

var errFenced = errors.New("the attempt has been fenced")

// prepare does outside the ledger's lock what may be slow, and gives the rest.
func (o ownTarget) prepare(ctx context.Context, action string, req connector.Request) (func(*amender) error, error) {
	var c change
	if req.GRPC == nil || json.Unmarshal([]byte(req.GRPC.Payload), &c) != nil || c.Active == "" {
		return nil, connector.ErrBadRequest
	}
	if action == authority.CreateToken {
		return c.createToken()
	}
	b, err := o.k.activeBundle(ctx, c.Candidate)
	return func(a *amender) error { return o.replace(a, c.Active, b) }, err
}

func (o ownTarget) replace(a *amender, active string, b *bundle.Bundle) error {
	err := a.mayReplace(active, b)
	if err == nil {
		o.k.activate(a, b, "")
	}
	return err
}

func (c change) createToken() (func(*amender) error, error) {
	hash, err := hex.DecodeString(c.Hash)
	var ttl time.Duration
	if err == nil && c.TTL != untilRevoked {
		ttl, err = time.ParseDuration(c.TTL)
	}
	if err != nil || len(hash) != sha256.Size {
		return nil, fmt.Errorf("%w: its hash or ttl cannot be read", connector.ErrBadRequest)
	}
	return func(a *amender) error {
		if a.bundle.Digest != c.Active {
			return fail(Precondition, BundleChanged, "another bundle has become active, under which %s may have other rights", c.Principal)
		}
		return a.admitToken(hash, c.Principal, a.after(ttl))
	}, nil
}

func (o ownTarget) Read(ctx context.Context, env connector.Envelope, _ connector.Request) (connector.Reply, error) {
	done, err := o.k.ledger.Enactment(ctx, env.IntentID)
	records := []enacted{}
	if done.Subject != "" {
		records = append(records, enacted{done.Subject})
	}
	return answer(map[string][]enacted{"records": records}), err
}

func (o ownTarget) Fence(ctx context.Context, env connector.Envelope, _ connector.Request) error {
	return o.k.ledger.FenceEnactment(ctx, env.IntentID, env.Attempt)
}

func answer[Body enacted | map[string][]enacted](body Body) connector.Reply {
	encoded, _ := json.Marshal(body) // strings always encode
	return connector.Reply{Answered: true, Reply: intent.Reply{Outcome: intent.OutcomeSucceeded, Body: encoded}}
}
