package runs

import (
	"cmp"
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
)

// Open starts a run, or returns the one that the key made before.
func (s *Service) Open(ctx context.Context, caller authority.Actor, opening run.Opening, key string) (string, error) {
	for _, field := range [][2]string{{"topology", opening.Topology}, {"subject", opening.Subject}, {"idempotency_key", key}} {
		if field[1] == "" {
			return "", refusal.InvalidField(field[0], "it is required")
		}
		if err := refusal.CheckName(field[0], field[1]); err != nil {
			return "", err
		}
	}
	id := ids.Run(s.ledger.Installation(), caller.ID, key)
	return id, s.changeRun(ctx, caller, id, func(ctx context.Context, by string) error {
		return s.exchange.Open(ctx, s.authority.Bundle(), by, id, opening)
	})
}

// Send admits a request to a run, or records its refusal. bodies holds those that its items name, by digest.
func (s *Service) Send(ctx context.Context, caller authority.Actor, id, lease string, req run.Request, bodies map[string][]byte) (sent *run.Sending, err error) {
	if err := refusal.CheckName("idempotency_key", req.Key); err != nil {
		return nil, err
	}
	err = s.changeRun(ctx, caller, id, func(ctx context.Context, by string) (err error) {
		sent, err = s.exchange.Send(ctx, by, id, lease, req, bodies)
		return err
	})
	return sent, err
}

// SendEnvelopes is Send for one or more envelopes that answer the same message.
func (s *Service) SendEnvelopes(ctx context.Context, caller authority.Actor, id, task string, envelopes []exchange.Envelope) (sent *run.Sending, err error) {
	id = cmp.Or(id, envelopes[0].Swarm)
	for _, e := range envelopes {
		if cmp.Or(e.Swarm, id) != id || e.Parent != envelopes[0].Parent || e.Task != envelopes[0].Task {
			return nil, refusal.InvalidField("envelopes", "those of one Send must agree on swarm_id, parent_id and task")
		}
		if err := refusal.CheckName("envelopes.msg_id", e.ID); err != nil {
			return nil, err
		}
	}
	err = s.changeRun(ctx, caller, id, func(ctx context.Context, by string) (err error) {
		sent, err = s.exchange.SendEnvelopes(ctx, by, id, task, envelopes)
		return err
	})
	return sent, err
}

// Gather gives a task's owner its inputs.
func (s *Service) Gather(ctx context.Context, caller authority.Actor, id string, place run.Place, wait time.Duration) (g run.Gathered, err error) {
	err = s.awaitRun(ctx, caller, id, wait, func(ctx context.Context, by string, wait exchange.Wait) (err error) {
		g, err = s.exchange.Gather(ctx, by, id, place, wait)
		return err
	})
	return g, err
}

// Receive reads what has reached the caller since a cursor.
func (s *Service) Receive(ctx context.Context, caller authority.Actor, id string, after int, wait time.Duration) (mail exchange.Mail, err error) {
	if after < 0 {
		return mail, refusal.InvalidField("after", "it is negative")
	}
	err = s.awaitRun(ctx, caller, id, wait, func(ctx context.Context, by string, wait exchange.Wait) (err error) {
		mail, err = s.exchange.Receive(ctx, by, id, after, wait)
		return err
	})
	return mail, err
}

// ActivateRoute wakes a route that names the caller.
func (s *Service) ActivateRoute(ctx context.Context, caller authority.Actor, id, route, reason string) error {
	if err := refusal.CheckNote("reason", reason); err != nil {
		return err
	}
	return s.changeRun(ctx, caller, id, func(ctx context.Context, by string) error { return s.exchange.Activate(ctx, by, id, route, reason) })
}

// Erase removes the personal data of a run that is over. The caller has checked the right to.
func (s *Service) Erase(ctx context.Context, by authority.Actor, id, note string) error {
	return runError(id, s.exchange.Erase(ctx, by.ID, by.Credential(), id, note))
}

// TakesPart reports whether the caller takes part in a topology of the active bundle, and so may send artefacts.
func (s *Service) TakesPart(caller authority.Actor) bool {
	for _, t := range s.authority.Bundle().Topologies {
		if t.TakesPart(caller.ID) {
			return true
		}
	}
	return false
}
