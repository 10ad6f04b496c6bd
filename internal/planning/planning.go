// Package planning shows what a candidate bundle would change, before anyone applies it. A plan replays
// recorded decisions under the candidate, and a shadow goes on doing so as new ones are made. Neither
// decides anything. This package reads the ledger, and package plan does the replaying.
package planning

import (
	"crypto/rand"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/ledger"
)

// Service makes plans and follows the shadow.
type Service struct {
	ledger    *ledger.Ledger
	authority *access.Authority
	jobs      *background.Jobs
	plans     admission.Places
}

// New returns the service.
func New(store *ledger.Ledger, present *access.Authority, jobs *background.Jobs) *Service {
	return &Service{ledger: store, authority: present, jobs: jobs, plans: admission.NewPlaces(3, 0.6, "plans", present.ShareOf)}
}

// Start offers this replica to follow the shadow, whenever there is one.
func (s *Service) Start() {
	follower := &shadower{service: s, holder: rand.Text()}
	s.jobs.Every(shadowEvery, "shadowing a bundle", follower.follow)
}
