// Package planning shows what a candidate bundle would change, before anyone applies it. A plan replays
// recorded decisions under the candidate, and a shadow goes on doing so as new ones are made. Neither
// decides anything. This package reads the ledger, and package plan does the replaying.
package planning

import (
	"context"
	"crypto/rand"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/ledger"
)

// Service makes plans and follows the shadows.
type Service struct {
	ledger    *ledger.Ledger
	authority *access.Authority
	jobs      *background.Jobs
	plans     admission.Places
	// teamPlans has places by team, since a team can make itself any number of principals.
	teamPlans *memory.Pool
}

// New returns the service.
func New(store *ledger.Ledger, present *access.Authority, jobs *background.Jobs) *Service {
	return &Service{ledger: store, authority: present, jobs: jobs, plans: admission.NewPlaces(3, 0.6, "plans", present.ShareOf), teamPlans: memory.NewPool(6, 0.3)}
}

// Start offers this replica to follow the shadows. The root's has a core to itself, and the teams' share another.
func (s *Service) Start() {
	holder := rand.Text()
	root := &shadower{service: s}
	s.jobs.Every(shadowEvery, "shadowing a bundle", func(ctx context.Context) error { return root.followRoot(ctx, holder) })
	teams := &rota{service: s, holder: holder}
	s.jobs.Every(shadowEvery, "shadowing teams' folders", teams.follow)
}
