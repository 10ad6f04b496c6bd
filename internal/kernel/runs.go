package kernel

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// The codes of errors about runs that do not come from their core.
const (
	RunNotFound      authority.Code = "RUN_NOT_FOUND"
	ArtefactNotFound authority.Code = "ARTEFACT_NOT_FOUND"
)

var runPattern = regexp.MustCompile(`^run_[a-z2-7]{24}$`)

// refusalKinds sorts a run's refusals. The rest are about its state.
var refusalKinds = map[run.Code]Kind{
	run.NotOwner: Forbidden, run.WrongSender: Forbidden, run.NoEdge: Forbidden, run.KeyReused: Exists,
	run.UnknownTask: Invalid, run.UnknownSlot: Invalid, run.UnknownRoute: Invalid, exchange.UnknownTopology: Invalid,
	run.BadItem: Invalid, run.BadSchema: Invalid, run.TooLarge: Invalid, run.RouteError: Invalid,
}

func runError(id string, err error) error {
	if refusal, ok := errors.AsType[*run.Refusal](err); ok {
		return fail(cmp.Or(refusalKinds[refusal.Code], Precondition), authority.Code(refusal.Code), "%s", refusal.Message)
	}
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return fail(NotFound, RunNotFound, "there is no run %.64q that the caller may see", id)
	case errors.Is(err, exchange.ErrContended):
		return fail(Unavailable, Contended, "the run kept changing; call again")
	}
	return err
}

// inRun makes a call about a run as a principal that the latest authority knows. A run learns only its id.
func (k *Kernel) inRun(ctx context.Context, caller authority.Actor, id string, call func(authority.Principal) error) error {
	p, err := k.identify(ctx, caller)
	switch {
	case err != nil:
		return err
	case id == "":
		return InvalidField("run", "it is required; give the id that OpenRun returned")
	case !runPattern.MatchString(id):
		return runError(id, ledger.ErrNotFound)
	}
	if _, err := k.stillPrincipal(caller); err != nil {
		return err
	}
	return runError(id, call(p))
}

// changeRun is inRun for a call that counts against its caller's rate.
func (k *Kernel) changeRun(ctx context.Context, caller authority.Actor, id string, call func(by string) error) error {
	leave, err := k.admit(caller, "")
	if err != nil {
		return err
	}
	defer leave()
	return k.inRun(ctx, caller, id, func(p authority.Principal) error { return call(p.ID) })
}

// awaitRun is inRun for a call that may outlast the token that made it.
func (k *Kernel) awaitRun(ctx context.Context, caller authority.Actor, id string, wait time.Duration, call func(by string, wait exchange.Wait) error) error {
	return k.inRun(ctx, caller, id, func(p authority.Principal) error {
		err := call(p.ID, exchange.Wait{For: wait, Stop: k.draining.Done()})
		_, gone := k.stillPrincipal(caller)
		return cmp.Or(gone, err)
	})
}

// OpenRun starts a run, or returns the one that the key made before.
func (k *Kernel) OpenRun(ctx context.Context, caller authority.Actor, topology, subject, key string) (string, error) {
	for _, field := range [][2]string{{"topology", topology}, {"subject", subject}, {"idempotency_key", key}} {
		if field[1] == "" {
			return "", InvalidField(field[0], "it is required")
		}
		if err := checkName(field[0], field[1]); err != nil {
			return "", err
		}
	}
	id := "run_" + hashOf("run", k.ledger.Installation(), caller.ID, key)
	return id, k.changeRun(ctx, caller, id, func(by string) error {
		return k.exchange.Open(ctx, k.edition().bundle, by, id, run.Opening{Topology: topology, Subject: subject})
	})
}

// Send admits a request to a run, or records its refusal. bodies holds those that its items name, by digest.
func (k *Kernel) Send(ctx context.Context, caller authority.Actor, id string, req run.Request, bodies map[string][]byte) (sent *run.Sending, err error) {
	if err := checkName("idempotency_key", req.Key); err != nil {
		return nil, err
	}
	err = k.changeRun(ctx, caller, id, func(by string) (err error) {
		sent, err = k.exchange.Send(ctx, by, id, req, bodies)
		return err
	})
	return sent, err
}

// SendEnvelopes is Send for one or more envelopes that answer the same message.
func (k *Kernel) SendEnvelopes(ctx context.Context, caller authority.Actor, id, task string, envelopes []exchange.Envelope) (sent *run.Sending, err error) {
	id = cmp.Or(id, envelopes[0].Swarm)
	for _, e := range envelopes {
		if cmp.Or(e.Swarm, id) != id || e.Parent != envelopes[0].Parent || e.Task != envelopes[0].Task {
			return nil, InvalidField("envelopes", "those of one Send must agree on swarm_id, parent_id and task")
		}
		if err := checkName("envelopes.msg_id", e.ID); err != nil {
			return nil, err
		}
	}
	err = k.changeRun(ctx, caller, id, func(by string) (err error) {
		sent, err = k.exchange.SendEnvelopes(ctx, by, id, task, envelopes)
		return err
	})
	return sent, err
}

// Gather gives a task's owner its inputs.
func (k *Kernel) Gather(ctx context.Context, caller authority.Actor, id string, place run.Place, wait time.Duration) (g run.Gathered, err error) {
	err = k.awaitRun(ctx, caller, id, wait, func(by string, wait exchange.Wait) (err error) {
		g, err = k.exchange.Gather(ctx, by, id, place, wait)
		return err
	})
	return g, err
}

// Receive reads what has reached the caller since a cursor.
func (k *Kernel) Receive(ctx context.Context, caller authority.Actor, id string, after int, wait time.Duration) (mail exchange.Mail, err error) {
	if after < 0 {
		return mail, InvalidField("after", "it is negative")
	}
	err = k.awaitRun(ctx, caller, id, wait, func(by string, wait exchange.Wait) (err error) {
		mail, err = k.exchange.Receive(ctx, by, id, after, wait)
		return err
	})
	return mail, err
}

// ActivateRoute wakes a route that names the caller.
func (k *Kernel) ActivateRoute(ctx context.Context, caller authority.Actor, id, route, reason string) error {
	if err := checkNote("reason", reason); err != nil {
		return err
	}
	return k.changeRun(ctx, caller, id, func(by string) error { return k.exchange.Activate(ctx, by, id, route, reason) })
}

// startExchange adds the background work of runs: waking those who wait, and the relay if there is one.
func (k *Kernel) startExchange() {
	k.every(watchEvery, "following runs", k.exchange.Poll)
	if k.relay != nil {
		k.every(watchEvery, "relaying to Redis", k.relay.Pass)
	}
}

func (k *Kernel) openExchange(relayURL string) (err error) {
	k.runs = k.ledger.Runs()
	k.exchange = exchange.New(k.runs, k.bundle)
	if relayURL != "" {
		k.relay, err = k.exchange.Relay(relayURL)
	}
	return err
}
