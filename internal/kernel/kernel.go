// Package kernel joins the pure core to the world: it loads, decides, commits, sends and recovers.
// Requests and recovery change an intent by one path, turn.run.
package kernel

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/pace"
	"github.com/remit/remit/internal/shelf"
	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/ledger"
)

// Config is what a replica needs.
type Config struct {
	DatabaseURL string
	Keys        *keyring.Keyring
	Secrets     connector.Secrets
	Limits      Limits
	Log         *slog.Logger
	// Traces may be nil.
	Traces trace.TracerProvider
	// PublicURL is where people reach the console, for links in webhooks.
	PublicURL string
	// Retain, if set, is how long a final intent keeps its personal data.
	Retain time.Duration
	// RelayURL, if set, is the Redis that admitted messages are published to.
	RelayURL string
}

// Kernel is one replica. All that it keeps in memory is a copy of what the ledger holds.
type Kernel struct {
	ledger    *ledger.Ledger
	log       *slog.Logger
	limits    Limits
	retain    time.Duration
	publicURL string

	metrics *telemetry.Metrics
	tracer  trace.Tracer

	authority authorityCopy
	verifier  *identity.Verifier
	bundles   bundleCache
	targets   targets

	runs     *ledger.Runs
	exchange *exchange.Exchange
	relay    *exchange.Relay

	requests   *gate
	recovery   *gate
	deliveries *gate
	rates      rates
	watchers   watchers
	leases     leases

	receipts *audit.Log
	logSync  logSync
	room     room

	// Once draining is done nothing new begins. Once alive is done, what has begun is abandoned.
	draining, alive context.Context
	drain, abandon  context.CancelFunc
	loops           sync.WaitGroup
}

// Open brings the schema up to date and connects. Recovery starts with Run.
func Open(ctx context.Context, config Config) (*Kernel, error) {
	if err := ledger.Migrate(ctx, config.DatabaseURL); err != nil {
		return nil, err
	}
	store, err := ledger.Open(ctx, config.DatabaseURL, config.Keys)
	if err != nil {
		return nil, err
	}
	limits := config.Limits.orDefaults()
	k := &Kernel{
		ledger:     store,
		log:        cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		verifier:   identity.NewVerifier(config.Log),
		limits:     limits,
		publicURL:  config.PublicURL,
		deliveries: newGate(maxDeliveries, 2*deliveryClaim),
		retain:     config.Retain,
		targets:    targets{secrets: config.Secrets},
		requests:   newGate(limits.MaxInFlight, limits.MaxPerTarget),
		recovery:   newGate(maxRecovering, 2*claimSize),
		rates:      rates{perSecond: limits.Rate},
	}
	k.targets.rateOf = func(target string) pace.Shared { return sharedRate{k, target} }
	k.leases.held = map[step]bool{}
	k.receipts = audit.NewLog(store, config.Keys, k.log)
	k.metrics = telemetry.NewMetrics(k.standing)
	if config.Traces != nil {
		k.tracer = config.Traces.Tracer("remit")
	}
	k.authority.reset()
	k.room = newRoom()
	k.bundles.Shelf = shelf.New(shelfSize, func() string { return k.edition().bundle.Digest })
	k.alive, k.abandon = context.WithCancel(context.WithoutCancel(ctx))
	k.draining, k.drain = context.WithCancel(k.alive)
	if err := cmp.Or(k.openExchange(config.RelayURL), k.sync(ctx)); err != nil {
		k.Close(ctx)
		return nil, err
	}
	return k, nil
}

// Run starts the background work of a replica, and returns.
func (k *Kernel) Run() {
	k.every(sweepEvery, "recovering intents", k.sweep)
	k.every(renewEvery, "renewing leases", k.renewLeases)
	k.every(watchEvery, "following intents", k.pollWatched)
	k.every(sealEvery, "sealing receipts", k.seal)
	k.every(syncEvery, "following authority", k.sync)
	k.every(choreEvery, "scheduling comparisons", k.reconcileDue)
	k.every(notifyEvery, "announcing events", k.announce)
	k.every(notifyEvery, "delivering webhooks", k.deliverDue)
	if k.retain > 0 {
		k.every(choreEvery, "erasing old intents", k.eraseOld)
	}
	k.startExchange()
	k.every(stalledEvery, "ending stalled transactions", k.endStalled)
	k.startShadowing()
	k.every(pruneEvery, "pruning", k.prune)
}

// Drain refuses new work and releases those who wait. Attempts that are out go on.
func (k *Kernel) Drain() {
	k.requests.shut()
	k.recovery.shut()
	k.drain()
}

// Close drains, waits until attempts that are out have been recorded or ctx is done, and disconnects.
// Other replicas pick up whatever it abandons.
func (k *Kernel) Close(ctx context.Context) {
	k.Drain()
	stop := context.AfterFunc(ctx, k.abandon)
	defer stop()
	k.loops.Wait()
	k.requests.wait()
	k.recovery.wait()
	k.abandon()
	k.targets.close()
	if k.relay != nil {
		k.relay.Close()
	}
	k.ledger.Close()
}

// Ready says why the replica should not get requests, or returns nil.
func (k *Kernel) Ready(ctx context.Context) error {
	if k.draining.Err() != nil {
		return errStopping
	}
	if err := k.ledger.Ready(ctx); err != nil {
		return err
	}
	return k.sync(ctx)
}
