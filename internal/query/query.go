// Package query answers the requests that only read: lists and streams of intents and receipts, proofs
// and budgets. Each shows only what its caller may see, and bounds what it reads and holds.
package query

import (
	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/watch"
	"github.com/remit/remit/ledger"
)

// Log reads the receipts.
type Log struct {
	ledger    *ledger.Ledger
	authority *access.Authority
	jobs      *background.Jobs
	receipts  *audit.Log
	batches   *batches.Service

	synced logSync
	tails  admission.Places
	// streams counts the large messages that are on their way to readers, by principal.
	streams *memory.Pool
}

// NewLog returns a reader of the log that receipts keeps.
func NewLog(store *ledger.Ledger, present *access.Authority, jobs *background.Jobs, receipts *audit.Log, lists *batches.Service) *Log {
	return &Log{
		ledger:    store,
		authority: present,
		jobs:      jobs,
		receipts:  receipts,
		batches:   lists,
		tails:     admission.NewPlaces(1024, 0.25, "streams that follow the log", present.ShareOf),
		streams:   memory.NewPool(48*memory.MiB, 0.5),
	}
}

// Intents reads intents.
type Intents struct {
	ledger    *ledger.Ledger
	authority *access.Authority
	log       *Log
	batches   *batches.Service
	watchers  *watch.Watchers
	watched   admission.Places
}

// NewIntents returns a reader that follows named intents through watchers, and all others through the log.
func NewIntents(log *Log, watchers *watch.Watchers) *Intents {
	return &Intents{
		ledger:    log.ledger,
		authority: log.authority,
		log:       log,
		batches:   log.batches,
		watchers:  watchers,
		watched:   admission.NewPlaces(100_000, 0.5, "watched intents", log.authority.ShareOf),
	}
}

// Budgets reads what has been spent.
type Budgets struct {
	Ledger    *ledger.Ledger
	Authority *access.Authority
}
