package changes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/ownconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/passkeys"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// Target is the connector of the built-in actions. Its target is the ledger, where a change, its
// authority receipt and its marker commit together, so that readback and fence are exact.
type Target struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
}

// change is the pinned call of a built-in action.
type change struct {
	Active, Candidate    string
	Principal, Hash, TTL string
	Fingerprint          string
	// RestsOn is set if the change was made against the root and one team's folder, and not the whole bundle.
	Team    string
	RestsOn string `json:"rests_on"`
}

// holdsUnder reports whether what the change was made against is still active.
func (c change) holdsUnder(active *bundle.Bundle) bool {
	if c.RestsOn == "" {
		return active.Digest == c.Active
	}
	return active.Teams != nil && active.Parts.Pin(c.Team) == c.RestsOn
}

// An enacting runs under the ledger's lock, and may read before it gives its decision.
type enacting func(context.Context) (access.Decision, error)

func deciding(decide access.Decision) enacting {
	return func(context.Context) (access.Decision, error) { return decide, nil }
}

// enacted is the result of a change: the digest of the bundle, or the id of the token or the passkey.
type enacted struct {
	Subject string `json:"subject"`
}

// Address is empty, since the ledger cannot move.
func (Target) Address() (string, error) { return "", nil }

// Close does nothing.
func (Target) Close() {}

// Send makes the change, unless it has been made or its attempt is fenced.
func (t Target) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	in, err := t.Ledger.Intent(ctx, env.IntentID)
	if err != nil {
		return connector.NotSent(err)
	}
	enact, err := t.prepare(ctx, env.Action, req)
	if err != nil {
		return connector.NotSent(err)
	}
	var done ledger.Enactment
	err = t.Authority.ReadAndAmend(ctx, &in.Proposer, func(ctx context.Context) (_ access.Decision, err error) {
		done, err = t.Ledger.Enactment(ctx, in.ID)
		switch {
		case err != nil || done.Subject != "":
			return func(*access.Amendment) error { return nil }, err
		case env.Attempt <= done.Fenced:
			return nil, errFenced
		}
		decide, err := enact(ctx)
		return func(a *access.Amendment) error {
			if err := cmp.Or(a.MustAdministerTeam(a.Graph.TeamOf(in.Request)), decide(a)); err != nil {
				return err
			}
			r := &a.Steps[0].Receipt
			a.Enacts = in.ID
			r.Link = in.ID
			r.Digest = in.Digest
			done.Subject = r.Subject
			return nil
		}, err
	})
	refused := refusal.Of(err)
	switch {
	case refused != nil:
		return connector.Reply{Reply: intent.Reply{Outcome: intent.OutcomeRefused, Message: refused.Message}}
	case errors.Is(err, errFenced):
		return connector.NotSent(err)
	case err != nil:
		return connector.Unknown("the ledger did not say whether it made the change")
	}
	return answer(enacted{done.Subject})
}

var errFenced = errors.New("the attempt has been fenced")

// prepare does outside the ledger's lock what may be slow, and gives the rest.
func (t Target) prepare(ctx context.Context, action string, req connector.Request) (enacting, error) {
	var c change
	if json.Unmarshal(ownconn.Change(req), &c) != nil || c.Active == "" {
		return nil, connector.ErrBadRequest
	}
	switch action {
	case authority.CreateToken:
		decide, err := c.createToken()
		return deciding(decide), err
	case authority.ConfirmPasskey:
		return deciding(c.confirmPasskey), nil
	}
	approved, err := t.Authority.Bundles.GetUrgently(ctx, c.Candidate)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (access.Decision, error) {
		b, err := t.onto(ctx, c, approved)
		return func(a *access.Amendment) error {
			err := a.MayReplace(b)
			if err == nil {
				a.Activate(b, "")
			}
			return err
		}, err
	}, nil
}

// onto gives the bundle that an approved change makes of the active one, in which other teams' folders may have changed.
func (t Target) onto(ctx context.Context, c change, approved *bundle.Bundle) (*bundle.Bundle, error) {
	active := t.Authority.Bundle()
	if !c.holdsUnder(active) {
		return nil, refusal.New(refusal.Precondition, refusal.BundleChanged, "the active bundle is %s, not %.64s; look at what changed before you apply", active.Digest, c.Active)
	}
	if active.Digest == c.Active {
		return approved, nil
	}
	candidate, err := t.Authority.Compose(ctx, bundle.Change{Team: c.Team, Files: approved.Part(c.Team)}, approved)
	return candidate.Bundle, err
}

func (c change) createToken() (access.Decision, error) {
	hash, err := hex.DecodeString(c.Hash)
	var ttl time.Duration
	if err == nil && c.TTL != untilRevoked {
		ttl, err = time.ParseDuration(c.TTL)
	}
	if err != nil || len(hash) != sha256.Size {
		return nil, fmt.Errorf("%w: its hash or ttl cannot be read", connector.ErrBadRequest)
	}
	return func(a *access.Amendment) error {
		if !c.holdsUnder(a.Active) {
			return refusal.New(refusal.Precondition, refusal.BundleChanged, "another bundle has become active, under which %s may have other rights", c.Principal)
		}
		return a.AdmitToken(hash, c.Principal, a.Expiry(ttl))
	}, nil
}

func (c change) confirmPasskey(a *access.Amendment) error {
	key, err := passkeys.Confirmable(a, c.Fingerprint)
	switch {
	case err != nil:
		return err
	case !c.holdsUnder(a.Active):
		return refusal.New(refusal.Precondition, refusal.BundleChanged, "another bundle has become active, under which %s may be someone else", c.Principal)
	}
	a.Record(chronicle.PasskeyConfirmed, key.Fingerprint, "")
	return nil
}

// Read gives the record of the change, if it was made.
func (t Target) Read(ctx context.Context, env connector.Envelope, _ connector.Request) (connector.Reply, error) {
	done, err := t.Ledger.Enactment(ctx, env.IntentID)
	records := []enacted{}
	if done.Subject != "" {
		records = append(records, enacted{done.Subject})
	}
	return answer(map[string][]enacted{"records": records}), err
}

// Fence refuses this attempt and all before it, for good.
func (t Target) Fence(ctx context.Context, env connector.Envelope, _ connector.Request) error {
	return t.Ledger.FenceEnactment(ctx, env.IntentID, env.Attempt)
}

func answer[Body enacted | map[string][]enacted](body Body) connector.Reply {
	encoded, _ := json.Marshal(body) // strings always encode
	return connector.Reply{Answered: true, Reply: intent.Reply{Outcome: intent.OutcomeSucceeded, Body: encoded}}
}
