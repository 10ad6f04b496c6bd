// Package notify tells people what has happened, by webhook and by mail. An entry of a bundle's notify is a hook.
//
// One replica at a time follows the log and stores a notification for each event that a hook wants.
// Every replica claims those that are due and delivers them, at least once. A notification only names its
// subject. The event, the hook's condition and its recipients are worked out at each try, so a late one
// is still true, an erased intent stays erased, and a mended bundle applies to what waits.
//
// Some things happen with no change of state: a reminder falls due, a fallback opens, or a new decision
// asks another group. For those the ledger keeps a wait for each intent that awaits approval, with what
// people have been told. Any replica claims a wait that is due, and saves it together with its
// notifications, so each is made once.
//
// A batch waits for approval as one, so it has the wait and the notifications that its members would have had.
//
// The root's hooks hear of everything. A team's hear only of what is that team's.
package notify

import (
	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/ledger"
)

// Service is one replica's part in notifying.
type Service struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Jobs      *background.Jobs
	Targets   *targets.Targets
	Batches   *batches.Service
	Receipts  *audit.Log
	// PublicURL is where people reach the console, for links.
	PublicURL string

	deliveries *admission.Gate
	// adoptedUnder is the digest of the bundle under which remindDue last took over waiting intents.
	adoptedUnder string
}

// Start begins announcing, reminding and delivering.
func (s *Service) Start() {
	s.deliveries = admission.NewGate(maxDeliveries, 2*deliveryClaim, s.Authority.LimitsOf)
	s.Jobs.Every(notifyEvery, "announcing events", s.announce)
	s.Jobs.Every(notifyEvery, "reminding approvers", s.remindDue)
	s.Jobs.Every(notifyEvery, "delivering notifications", s.deliverDue)
}
