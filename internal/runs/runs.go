// Package runs serves the requests about runs, in which agents exchange messages along a topology. It
// says who the caller is and words the errors; packages exchange and run do the rest.
//
// A run learns only its caller's id. Nothing here gives authority.
package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// pollEvery is how soon those who wait on a run, and the relay, hear of another replica's messages.
const pollEvery = 100 * time.Millisecond

// Service is one replica's side of all runs.
type Service struct {
	ledger    *ledger.Ledger
	authority *access.Authority
	jobs      *background.Jobs
	requests  *admission.Requests

	runs     *ledger.Runs
	exchange *exchange.Exchange
	relay    *exchange.Relay
}

// New returns the service. With a relayURL, it publishes admitted messages to that Redis.
func New(store *ledger.Ledger, present *access.Authority, jobs *background.Jobs, requests *admission.Requests, relayURL string) (_ *Service, err error) {
	s := &Service{ledger: store, authority: present, jobs: jobs, requests: requests, runs: store.Runs()}
	s.exchange = exchange.New(s.runs, present.Bundles.Declaring)
	if relayURL != "" {
		s.relay, err = s.exchange.Relay(relayURL)
	}
	return s, err
}

// Start begins the background work: waking those who wait, and the relay if there is one.
func (s *Service) Start() {
	s.jobs.Every(pollEvery, "following runs", s.exchange.Poll)
	if s.relay != nil {
		s.jobs.Every(pollEvery, "relaying to Redis", s.relay.Pass)
	}
}

// Close disconnects from the relay.
func (s *Service) Close() {
	if s.relay != nil {
		s.relay.Close()
	}
}

// refusalKinds sorts a run's refusals. The rest are about its state.
var refusalKinds = map[run.Code]refusal.Kind{
	run.NotOwner: refusal.Forbidden, run.WrongSender: refusal.Forbidden, run.NoEdge: refusal.Forbidden, run.KeyReused: refusal.Exists,
	run.UnknownTask: refusal.Invalid, run.UnknownSlot: refusal.Invalid, run.UnknownRoute: refusal.Invalid, run.UnknownEdge: refusal.Invalid, exchange.UnknownTopology: refusal.Invalid,
	run.BadItem: refusal.Invalid, run.BadSchema: refusal.Invalid, run.TooLarge: refusal.Invalid, run.RouteError: refusal.Invalid,
}

func runError(id string, err error) error {
	if refused, ok := errors.AsType[*run.Refusal](err); ok {
		return refusal.New(cmp.Or(refusalKinds[refused.Code], refusal.Precondition), refused.Code, "%s", refused.Message)
	}
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return refusal.New(refusal.NotFound, refusal.RunNotFound, "there is no run %.64q that the caller may see", id)
	case errors.Is(err, exchange.ErrContended):
		return refusal.New(refusal.Unavailable, refusal.Contended, "the run kept changing; call again")
	}
	return err
}

// inRun makes a call about a run as a principal that the latest authority knows. A run learns only its id.
func (s *Service) inRun(ctx context.Context, caller authority.Actor, id string, call func(access.Caller) error) error {
	who, err := s.authority.Identify(ctx, caller)
	switch {
	case err != nil:
		return err
	case id == "":
		return refusal.InvalidField("run", "it is required; give the id that OpenRun returned")
	case !ids.IsRun(id):
		return runError(id, ledger.ErrNotFound)
	}
	if _, err := s.authority.StillSignedIn(caller); err != nil {
		return err
	}
	return runError(id, call(who))
}

// changeRun is inRun for a call that counts against its caller's rate, and that a freeze of the caller refuses.
func (s *Service) changeRun(ctx context.Context, caller authority.Actor, id string, call func(ctx context.Context, by string) error) error {
	leave, err := s.requests.Admit(caller, "")
	if err != nil {
		return err
	}
	defer leave()
	return s.inRun(ctx, caller, id, func(who access.Caller) error {
		if err := access.Forbid(who.CannotSend()); err != nil {
			return err
		}
		return call(exchange.WithActor(ctx, who.ID, caller), who.ID)
	})
}

// awaitRun is inRun for a call that may outlast the token that made it.
func (s *Service) awaitRun(ctx context.Context, caller authority.Actor, id string, wait time.Duration, call func(ctx context.Context, by string, wait exchange.Wait) error) error {
	return s.inRun(ctx, caller, id, func(who access.Caller) error {
		err := call(exchange.WithActor(ctx, who.ID, caller), who.ID, exchange.Wait{For: wait, Stop: s.jobs.UntilDrain().Done()})
		_, gone := s.authority.StillSignedIn(caller)
		return cmp.Or(gone, err)
	})
}
