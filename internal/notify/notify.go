// Package notify tells webhooks what has happened.
//
// One replica at a time follows the log and stores a notification for each event that a webhook wants.
// Every replica claims those that are due and delivers them, at least once.
package notify

import (
	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/targets"
	"github.com/remit/remit/ledger"
)

// Service is one replica's part in notifying.
type Service struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
	Jobs      *background.Jobs
	Targets   *targets.Targets
	Receipts  *audit.Log
	// PublicURL is where people reach the console, for links.
	PublicURL string

	deliveries *admission.Gate
}

// Start begins announcing and delivering.
func (s *Service) Start() {
	s.deliveries = admission.NewGate(maxDeliveries, 2*deliveryClaim)
	s.Jobs.Every(notifyEvery, "announcing events", s.announce)
	s.Jobs.Every(notifyEvery, "delivering webhooks", s.deliverDue)
}
