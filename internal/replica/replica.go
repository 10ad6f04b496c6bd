// Package replica puts the parts of one Remit process together, starts them and stops them. It holds no
// rule of its own. Package server puts a replica on the network.
package replica

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/changes"
	"github.com/remit/remit/internal/claims"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/effects"
	"github.com/remit/remit/internal/erasure"
	"github.com/remit/remit/internal/exports"
	"github.com/remit/remit/internal/freezes"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/notify"
	"github.com/remit/remit/internal/outbox"
	"github.com/remit/remit/internal/passkeys"
	"github.com/remit/remit/internal/planning"
	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/reconciling"
	"github.com/remit/remit/internal/replies"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/internal/tamper"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/internal/undos"
	"github.com/remit/remit/internal/watch"
	"github.com/remit/remit/internal/witness"
	"github.com/remit/remit/ledger"
)

// Config is what a replica needs.
type Config struct {
	DatabaseURL string
	Keys        *keyring.Keyring
	Secrets     connector.Secrets
	Limits      admission.Limits
	// Log and Traces may be nil.
	Log    *slog.Logger
	Traces trace.TracerProvider
	// PublicURL is where people reach the console, for links in webhooks.
	PublicURL string
	// Retain, if set, is how long a final intent, or a run that is over, keeps its personal data.
	Retain time.Duration
	// RelayURL, if set, is the Redis that admitted messages are published to.
	RelayURL string
	// RedisSenders are patterns of the principals that may send through that Redis.
	RedisSenders []string
	// FreezeOnTamper freezes everything once the database is found to have been tampered with.
	FreezeOnTamper bool
}

// Replica has one field for each group of requests.
type Replica struct {
	Authority   *access.Authority
	Sessions    *access.Sessions
	Access      *access.Service
	Kernel      *kernel.Kernel
	Batches     *batches.Service
	Undos       *undos.Finder
	Intents     *query.Intents
	Replies     *replies.Service
	Log         *query.Log
	Budgets     *query.Budgets
	Planning    *planning.Service
	Reconciling *reconciling.Service
	Erasure     *erasure.Service
	Freezes     *freezes.Service
	Runs        *runs.Service
	Claims      *claims.Service
	Passkeys    *passkeys.Service
	Exports     *exports.Service
	Tamper      *tamper.Service
	Metrics     *telemetry.Metrics

	ledger    *ledger.Ledger
	jobs      *background.Jobs
	requests  *admission.Requests
	witnesses *witness.Service
	receipts  *audit.Log
	watchers  *watch.Watchers
	targets   *targets.Targets
	notify    *notify.Service
	outboxes  *outbox.Reader
	effects   *effects.Service
}

// Open brings the schema up to date and connects. The replica does no work of its own until it is started.
func Open(ctx context.Context, config Config) (*Replica, error) {
	if err := ledger.Migrate(ctx, config.DatabaseURL); err != nil {
		return nil, err
	}
	store, err := ledger.Open(ctx, config.DatabaseURL, config.Keys)
	if err != nil {
		return nil, err
	}
	r := &Replica{ledger: store}
	if err := r.buildBase(ctx, config); err != nil {
		store.Close()
		return nil, err
	}
	r.buildKernel(config)
	r.buildServices(config)
	if err := r.Authority.Sync(ctx); err != nil {
		r.Close(ctx)
		return nil, err
	}
	return r, nil
}

// buildBase makes the parts that the kernel rests on.
func (r *Replica) buildBase(ctx context.Context, config Config) (err error) {
	log := cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	r.jobs = background.New(ctx, log)
	r.Authority = access.NewAuthority(r.ledger)
	r.requests = admission.NewRequests(config.Limits, r.Authority.LimitsOf)
	r.Metrics = telemetry.NewMetrics(r.standing, r.Authority.TeamOfName)
	r.receipts = audit.NewLog(r.ledger, config.Keys, log)
	r.watchers = watch.New(r.ledger)
	r.Sessions = access.NewSessions(r.Authority, log)
	r.targets = targets.New(r.ledger, r.Authority, r.jobs, config.Secrets, changes.Target{Ledger: r.ledger, Authority: r.Authority})
	r.Runs, err = runs.New(r.ledger, r.Authority, r.jobs, r.requests, config.RelayURL)
	if err != nil {
		return err
	}
	r.outboxes, err = outbox.New(config.RelayURL, config.RedisSenders, r.Authority, r.Runs.SendEnvelopes, r.jobs)
	return err
}

func (r *Replica) buildKernel(config Config) {
	r.Undos = &undos.Finder{Ledger: r.ledger, Authority: r.Authority}
	parts := kernel.Parts{
		Ledger: r.ledger, Authority: r.Authority, Jobs: r.jobs, Requests: r.requests,
		Targets: r.targets, Runs: r.Runs, Undos: r.Undos, Watchers: r.watchers, Metrics: r.Metrics,
		MemberChanged: func(batch string) { r.Batches.Wake(batch) },
	}
	if config.Traces != nil {
		parts.Tracer = config.Traces.Tracer("remit")
	}
	r.Kernel = kernel.New(parts)
}

// buildServices makes the parts that the kernel knows nothing of.
func (r *Replica) buildServices(config Config) {
	r.Batches = batches.New(batches.Parts{
		Ledger: r.ledger, Authority: r.Authority, Jobs: r.jobs, Requests: r.requests, Members: kernel.Members{Kernel: r.Kernel}, Undos: r.Undos,
	})
	r.Log = query.NewLog(r.ledger, r.Authority, r.jobs, r.receipts, r.Batches)
	r.Intents = query.NewIntents(r.Log, r.watchers)
	r.Replies = replies.New(r.ledger, r.Authority)
	r.Budgets = &query.Budgets{Ledger: r.ledger, Authority: r.Authority}
	r.Planning = planning.New(r.ledger, r.Authority, r.jobs)
	proposer := &changes.Proposer{Ledger: r.ledger, Authority: r.Authority, Kernel: r.Kernel, Planning: r.Planning}
	r.Access = &access.Service{Ledger: r.ledger, Authority: r.Authority, Requests: r.requests, Proposer: proposer}
	r.Passkeys = &passkeys.Service{Authority: r.Authority, Requests: r.requests, Propose: proposer.ProposePasskey}
	r.witnesses = &witness.Service{Ledger: r.ledger, Authority: r.Authority, Receipts: r.receipts, Metrics: r.Metrics}
	r.Exports = exports.New(exports.Parts{
		Authority: r.Authority, Requests: r.requests, Jobs: r.jobs, Receipts: r.receipts, Intents: r.Intents, Batches: r.Batches, Witnesses: r.witnesses,
	})
	r.Tamper = &tamper.Service{
		Ledger: r.ledger, Authority: r.Authority, Receipts: r.receipts, Jobs: r.jobs,
		Forked: r.witnesses.Forked, Freeze: config.FreezeOnTamper,
	}
	r.Reconciling = reconciling.New(reconciling.Parts{
		Ledger: r.ledger, Authority: r.Authority, Jobs: r.jobs, Requests: r.requests,
		Targets: r.targets, Kernel: r.Kernel, Batches: r.Batches, Metrics: r.Metrics,
	})
	r.Freezes = &freezes.Service{Ledger: r.ledger, Authority: r.Authority, Runs: r.Runs}
	r.Claims = &claims.Service{Store: r.Runs.Store(), Exchange: r.Runs.Exchange(), Authority: r.Authority, Jobs: r.jobs, Requests: r.requests}
	r.effects = &effects.Service{Store: r.Runs.Store(), Exchange: r.Runs.Exchange(), Authority: r.Authority, Undos: r.Undos}
	r.Erasure = &erasure.Service{Ledger: r.ledger, Authority: r.Authority, Kernel: r.Kernel, Batches: r.Batches, Runs: r.Runs, Retain: config.Retain}
	r.notify = &notify.Service{
		Ledger: r.ledger, Authority: r.Authority, Jobs: r.jobs,
		Targets: r.targets, Batches: r.Batches, Receipts: r.receipts, PublicURL: config.PublicURL,
	}
}
