package runs

import (
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/ledger"
)

// Exchange gives the replica's copies of runs, to a service that is built on them.
func (s *Service) Exchange() *exchange.Exchange { return s.exchange }

// Store gives the part of the ledger that holds runs.
func (s *Service) Store() *ledger.Runs { return s.runs }

// Explain words an error of the exchange about a run for the caller.
func Explain(id string, err error) error { return runError(id, err) }
