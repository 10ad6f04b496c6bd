package kernel

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/internal/undos"
	"github.com/remit/remit/internal/watch"
	"github.com/remit/remit/ledger"
)

// Parts is what a kernel works with.
type Parts struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Jobs      *background.Jobs
	Requests  *admission.Requests
	Targets   *targets.Targets
	Runs      *runs.Service
	Undos     *undos.Finder
	Watchers  *watch.Watchers
	Metrics   *telemetry.Metrics
	// MemberChanged is told the batch of each member that has a new version. It must not block.
	MemberChanged func(batch string)
	// Tracer may be nil.
	Tracer trace.Tracer
}

// Kernel carries intents from their proposal to their end. All that it keeps in memory is a copy of what
// the ledger holds.
type Kernel struct {
	Parts

	// recovery bounds the turns that no request waits for.
	recovery *admission.Gate
	leases   leases
	// contents counts the very large intents that those turns have read, by target or team, and parsing the
	// large ones that they have parsed.
	contents *memory.Pool
	parsing  *memory.Pool
}

// ChangesAtOnce is how many intents a job over many should change at once, so that they share commits.
const ChangesAtOnce = 32

// New returns a kernel that serves requests. It recovers nothing until it is started.
func New(parts Parts) *Kernel {
	return &Kernel{
		Parts:    parts,
		recovery: admission.NewGate(maxRecovering, 2*claimSize, parts.Authority.LimitsOf),
		leases:   leases{held: map[step]bool{}},
		contents: memory.NewPool(64*memory.MiB, 0.5),
		parsing:  memory.NewPool(64*memory.MiB, 0.5),
	}
}

// Start begins recovery.
func (k *Kernel) Start() {
	k.Jobs.Every(sweepEvery, "recovering intents", k.sweep)
	k.Jobs.Every(renewEvery, "renewing leases", k.renewLeases)
}

// Shut lets no more turns begin in the background.
func (k *Kernel) Shut() { k.recovery.Shut() }

// Wait returns when those turns have ended.
func (k *Kernel) Wait() { k.recovery.Wait() }
