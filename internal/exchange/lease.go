package exchange

import (
	"crypto/rand"
	"encoding/hex"
	"strings"

	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// LeaseLost refuses a worker whose task has passed to another, or is no longer wanted.
const LeaseLost run.Code = "LEASE_LOST"

// ErrLeaseLost is that refusal. A run does not record it, since it is no fault of the worker's.
var ErrLeaseLost = refuse(LeaseLost, "the lease is lost: the task has passed to another worker, or is no longer wanted; drop the work, and claim again")

const nonceBytes = 8

// NewNonce makes the part of a lease's id that tells it from the turn's other leases.
func NewNonce() string {
	nonce := make([]byte, nonceBytes)
	rand.Read(nonce)
	return hex.EncodeToString(nonce)
}

// LeaseID is the name by which a worker knows its lease.
func LeaseID(l ledger.Lease) string { return l.Run + "." + l.Turn + l.Nonce }

// ParseLease reads a LeaseID that a principal has shown. It does not find out whether the lease is held.
func ParseLease(id, holder string) (ledger.Lease, bool) {
	inRun, rest, _ := strings.Cut(id, ".")
	if raw, err := hex.DecodeString(rest); err != nil || len(raw) != run.TurnLength/2+nonceBytes || !ids.IsRun(inRun) {
		return ledger.Lease{}, false
	}
	return ledger.Lease{Run: inRun, Turn: rest[:run.TurnLength], Nonce: rest[run.TurnLength:], Holder: holder}, true
}

// underLease makes a Send depend on a lease, if one is given. The run says whether the turn is still wanted,
// and the commit whether the lease is still held. A repeat of an admitted Send needs neither.
func (h *Held) underLease(id, by string, req run.Request) error {
	if id == "" || h.HasAdmitted(by, req.Key) {
		return nil
	}
	lease, ok := ParseLease(id, by)
	if !ok || lease.Run != h.ID {
		return refuse(run.BadItem, "that is no lease in this run; send the one that ClaimTask gave")
	}
	work, wanted := h.Work(lease.Turn)
	if !wanted || !h.MayDo(by, work) {
		return ErrLeaseLost
	}
	if h.PlaceOf(req) != work.Place {
		return refuse(run.BadItem, "the lease is on %s; send as that task, on the basis that came with the claim", work.Place)
	}
	h.lease = &lease
	return nil
}
