package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const scrapeTimeout = 5 * time.Second

// Standing is what the ledger holds at one moment. It is the same from every replica.
type Standing struct {
	// Work is by team, with the root's under the empty name.
	Work    map[string]Work
	LogLag  time.Duration
	Budgets map[Budget]Use
	// SinceRound and SinceLap say how long ago the search for tampering last finished one of each.
	SinceRound, SinceLap time.Duration
}

// Work is what one team has open.
type Work struct {
	// Open counts intents by state.
	Open          map[string]int64
	OldestUnknown time.Duration
	Breaks        int64
}

// Budget names a budget of the bundle.
type Budget struct{ Grant, Budget string }

// Use is a budget's present window, for the subject that has used most of it.
type Use struct{ Used, Limit int64 }

var (
	ledgerUp      = prometheus.NewDesc("remit_ledger_up", "Whether this replica could read the ledger for this scrape.", nil, nil)
	intentsOpen   = prometheus.NewDesc("remit_intents_open", "Intents that are not final.", []string{"state", teamLabel}, nil)
	oldestUnknown = prometheus.NewDesc("remit_oldest_unknown_seconds", "Age of the oldest UNKNOWN intent, from its first attempt.", []string{teamLabel}, nil)
	breaksOpen    = prometheus.NewDesc("remit_breaks_open", "Breaks that nobody has closed.", []string{teamLabel}, nil)
	logLag        = prometheus.NewDesc("remit_log_lag_seconds", "Age of the oldest receipt that is not sealed.", nil, nil)
	tamperAge     = prometheus.NewDesc("remit_tamper_search_age_seconds", "How long ago the search for tampering last finished with the recent rows, and with all.", []string{"rows"}, nil)
	budgetUsed    = prometheus.NewDesc("remit_budget_used", "Spent and reserved in the present window, by the subject that has used most.", []string{"grant", "budget"}, nil)
	budgetLimit   = prometheus.NewDesc("remit_budget_limit", "The budget's limit.", []string{"grant", "budget"}, nil)
)

type standing struct {
	read func(context.Context) (Standing, error)
}

func (standing) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{ledgerUp, intentsOpen, oldestUnknown, breaksOpen, logLag, tamperAge, budgetUsed, budgetLimit} {
		descs <- desc
	}
}

// Collect reports nothing that it could not read, since a zero would say that all is well.
func (c standing) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	s, err := c.read(ctx)
	if err != nil {
		gauge(ledgerUp, 0)
		return
	}
	gauge(ledgerUp, 1)
	gauge(logLag, s.LogLag.Seconds())
	gauge(tamperAge, s.SinceRound.Seconds(), "recent")
	gauge(tamperAge, s.SinceLap.Seconds(), "all")
	for team, work := range s.Work {
		gauge(oldestUnknown, work.OldestUnknown.Seconds(), team)
		gauge(breaksOpen, float64(work.Breaks), team)
		for state, n := range work.Open {
			gauge(intentsOpen, float64(n), state, team)
		}
	}
	for b, use := range s.Budgets {
		gauge(budgetUsed, float64(use.Used), b.Grant, b.Budget)
		gauge(budgetLimit, float64(use.Limit), b.Grant, b.Budget)
	}
}
