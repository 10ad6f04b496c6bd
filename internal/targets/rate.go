package targets

import (
	"fmt"
	"time"

	"github.com/remit/remit/internal/connector"
)

// sharedRate is one target's rate under the active bundle. It also binds intents from earlier bundles.
type sharedRate struct {
	of     *Targets
	target string
}

func (s sharedRate) Rate() connector.Rate { return s.of.authority.Bundle().Targets[s.target].Rate }

// Book names the rate in the schedule, so that a new one does not wait for what a slower one had booked.
func (s sharedRate) Book(rate connector.Rate, stretch time.Duration) (time.Duration, error) {
	schedule := fmt.Sprintf("%s %d/%s", s.target, rate.Calls, rate.Per)
	return s.of.ledger.BookPace(s.of.jobs.UntilAbandon(), schedule, stretch)
}
