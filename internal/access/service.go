package access

import (
	"context"
	"time"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// Service has the requests that read and change bundles, grants, tokens and freezes.
type Service struct {
	Ledger    *ledger.Ledger
	Authority *Authority
	Requests  *admission.Requests
	Proposer  Proposer
}

// Proposer asks for approval of a change, where the active bundle has a `changes` rule. Approval is an
// intent's business, and the kernel rests on this package, so package changes does that.
type Proposer interface {
	ProposeBundle(ctx context.Context, caller authority.Actor, active, candidate *bundle.Bundle, note string) (*intent.Intent, error)
	ProposeToken(ctx context.Context, caller authority.Actor, active *bundle.Bundle, principal string, ttl time.Duration) (Issued, error)
}
