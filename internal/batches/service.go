// Package batches serves the requests about batches, and carries open ones on.
//
// The rules are in package batch, and each member is taken through its own life by the kernel. This
// package is the loop between them:
//
//	propose.go   derive every member, decide each, and store all in one transaction
//	carry.go     ask the batch what comes next, commit that, and do it
//	sweep.go     which replica carries which batch, and when
//	approve.go   one person's approval or rejection of many members
//
// Nothing in memory is needed for safety, and no request has to stay. A batch's row says when it is next
// due, and any replica goes on from there.
package batches

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/undos"
	"github.com/remit/remit/ledger"
)

// Parts are what batches rest on.
type Parts struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Jobs      *background.Jobs
	Requests  *admission.Requests
	Members   kernel.Members
	Undos     *undos.Finder
}

// Service is one replica's part in batches.
type Service struct {
	Parts

	// drafting counts the batches that are being decided, by their size in memory.
	drafting *memory.Pool
	// carriers bounds the batches that are being carried, and turns their members that are at work.
	carriers, turns *admission.Gate
	// working shares the carriers out among the teams of the batches' proposers.
	working *admission.Gate
	// woken holds the batches whose members have changed, and leased those that this replica has claimed.
	woken, leased idSet
}

// New returns a service that carries no batch on until it is started.
func New(parts Parts) *Service {
	return &Service{
		Parts:    parts,
		drafting: memory.NewPool(128*memory.MiB, 0.75),
		carriers: admission.NewGate(maxCarriers, maxCarriers, parts.Authority.LimitsOf),
		working:  admission.NewGate(maxCarriers, maxCarriers, parts.Authority.LimitsOf),
		turns:    admission.NewGate(maxTurns, maxTurnsPerTarget, parts.Authority.LimitsOf),
	}
}

// Seen is a batch as one principal may see it.
type Seen struct {
	batch.Batch
	Who access.Caller
	// Whole says that the principal may see every member, whatever it is.
	Whole bool
}

// Open reads a batch for a party to it, or for whoever may see one of its members. One that is hidden gets
// the same answer as one that does not exist.
func (s *Service) Open(ctx context.Context, caller authority.Actor, id string) (Seen, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return Seen{}, err
	}
	return s.openFor(ctx, who, id)
}

func (s *Service) openFor(ctx context.Context, who access.Caller, id string) (Seen, error) {
	if id == "" {
		return Seen{}, refusal.InvalidField("batch_id", "it is required")
	}
	hidden := refusal.New(refusal.NotFound, refusal.BatchNotFound, "there is no batch %.64q that %s may see", id, who.ID)
	if !ids.IsBatch(id) {
		return Seen{}, hidden
	}
	b, err := s.read(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return Seen{}, hidden
	} else if err != nil {
		return Seen{}, err
	}
	seen := see(b, who)
	if seen.Whole {
		return seen, nil
	}
	visible, err := s.find(ctx, &b, nil, who.MaySee)
	if err == nil && visible == nil {
		return seen, hidden
	}
	return seen, err
}

// MustSeeWhole refuses a caller who may not see every member, and so not the batch's receipts.
func (s *Service) MustSeeWhole(ctx context.Context, who access.Caller, id string) error {
	seen, err := s.openFor(ctx, who, id)
	if err != nil || seen.Whole {
		return err
	}
	unseen, err := s.find(ctx, &seen.Batch, nil, func(m *intent.Intent) bool { return !who.MaySee(m) })
	if unseen != nil {
		return who.Lacks(authority.Inspect)
	}
	return err
}

func see(b batch.Batch, who access.Caller) Seen {
	seen := Seen{Batch: b, Who: who}
	seen.Whole = seen.isParty() || who.InspectsAll()
	return seen
}

func (s *Seen) isParty() bool { return slices.ContainsFunc(s.Parties, s.Who.IsCalled) }

// Shows reports whether the principal may see a member.
func (s *Seen) Shows(m *intent.Intent) bool { return s.Whole || s.Who.MaySee(m) }

func (s *Service) read(ctx context.Context, id string) (batch.Batch, error) {
	b, err := s.Ledger.Batch(ctx, id)
	return b, kernel.UnreadableBatch(err)
}

// pageSize is how many members are read at once.
const pageSize = 128

// eachPage visits a batch's members in order, from an index on, for as long as visit asks for more. With no
// states it visits those in any. It leaves out the rows that cannot be believed.
func (s *Service) eachPage(ctx context.Context, b *batch.Batch, states []intent.State, from int, visit func([]intent.Intent) (more bool, err error)) error {
	for {
		page, next, err := s.Ledger.Members(ctx, b.ID, states, from, pageSize)
		if err != nil {
			return err
		}
		last := len(page) < pageSize
		more, err := visit(slices.DeleteFunc(page, func(m intent.Intent) bool { return !b.Has(&m) }))
		if err != nil || last || !more {
			return err
		}
		from = next
	}
}

// each visits all the members that are in one of some states.
func (s *Service) each(ctx context.Context, b *batch.Batch, states []intent.State, visit func(*intent.Intent)) error {
	_, err := s.find(ctx, b, states, func(m *intent.Intent) bool {
		visit(m)
		return false
	})
	return err
}

// find gives the first member in one of some states that is wanted, or nil.
func (s *Service) find(ctx context.Context, b *batch.Batch, states []intent.State, wanted func(*intent.Intent) bool) (found *intent.Intent, err error) {
	err = s.eachPage(ctx, b, states, 0, func(page []intent.Intent) (bool, error) {
		for i := 0; i < len(page) && found == nil; i++ {
			if wanted(&page[i]) {
				found = &page[i]
			}
		}
		return found == nil, nil
	})
	return found, err
}

var (
	awaiting = []intent.State{intent.AwaitingApproval}
	waiting  = []intent.State{intent.AwaitingApproval, intent.Approved}
)

// maxTries is generous, since each conflict means that another change got through.
const maxTries = 50

// change is the one way to change a stored batch: apply the event to the latest version, and commit.
func (s *Service) change(ctx context.Context, id string, happen func(*batch.Change) error) (batch.Batch, error) {
	for range maxTries {
		b, err := s.read(ctx, id)
		if err != nil {
			return b, err
		}
		c := batch.Begin(b, s.Ledger.Now())
		if err := happen(c); err != nil || !c.Changed() {
			return b, err
		}
		b, err = s.Ledger.CommitBatch(ctx, c)
		if _, stale := errors.AsType[*ledger.Conflict](err); stale {
			continue
		}
		if err == nil && c.Break != nil {
			s.Jobs.Log.Error("a break was opened", "batch", id, "kind", c.Break.Kind, "message", c.Break.Message)
		}
		return b, err
	}
	return batch.Batch{}, errContended
}

var errContended = refusal.New(refusal.Unavailable, refusal.Contended, "the batch or its authority kept changing; call again")
