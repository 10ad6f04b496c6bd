package claims

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/ledger"
)

const (
	defaultLease = time.Minute
	maxLease     = time.Hour
)

func leaseLength(field string, asked time.Duration) (time.Duration, error) {
	if asked > maxLease {
		return 0, refusal.InvalidField(field, "it must be at most %s; extend a lease that needs longer", maxLease)
	}
	return cmp.Or(asked, defaultLease), nil
}

func readLease(id, holder string) (ledger.Lease, error) {
	lease, ok := exchange.ParseLease(id, holder)
	if !ok {
		return lease, refusal.InvalidField("lease", "give the id that ClaimTask returned")
	}
	return lease, nil
}

// Extend makes a lease last so long from now, or by default if that is zero. One that has lapsed can be
// extended until another claim takes its task. It does not count against the caller's rate, so that a
// busy worker keeps what it has.
func (s *Service) Extend(ctx context.Context, caller authority.Actor, id string, asked time.Duration) (until time.Time, err error) {
	length, err := leaseLength("duration", asked)
	if err != nil {
		return until, err
	}
	who, err := s.worker(ctx, caller)
	if err != nil {
		return until, err
	}
	lease, err := readLease(id, who.ID)
	if err != nil {
		return until, err
	}
	// The index may not have heard yet that the try has run out of time.
	err = s.Exchange.Read(ctx, "", lease.Run, func(h *exchange.Held) error {
		if work, ready := h.Work(lease.Turn); !ready || !h.MayDo(who.ID, work) {
			return ledger.ErrLeaseLost
		}
		return nil
	})
	if err == nil {
		until, err = s.Store.ExtendLease(ctx, lease, length)
	}
	if errors.Is(err, ledger.ErrLeaseLost) || errors.Is(err, ledger.ErrNotFound) {
		err = exchange.ErrLeaseLost
	}
	return until, runs.Explain(lease.Run, err)
}

// Release ends a lease, unless it is lost already. A frozen worker may do that too.
func (s *Service) Release(ctx context.Context, caller authority.Actor, id string) error {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	lease, err := readLease(id, who.ID)
	if err != nil {
		return err
	}
	return s.Store.ReleaseLease(ctx, lease)
}
