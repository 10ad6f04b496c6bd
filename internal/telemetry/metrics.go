// Package telemetry is what a replica shows of itself: Prometheus metrics and OpenTelemetry traces.
// Labels hold only names from the bundle and Remit's own words, so their number is bounded.
package telemetry

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// Metrics counts what one replica does.
type Metrics struct {
	gatherer                                               byTeam
	decisions, policyErrors, attempts, entered, incomplete *prometheus.CounterVec
	calls                                                  *prometheus.HistogramVec
	commits                                                prometheus.Histogram
	refusals                                               *prometheus.CounterVec
	unwitnessed                                            *prometheus.GaugeVec
}

// NewMetrics also reports, at each scrape, what read says of the ledger.
func NewMetrics(read func(context.Context) (Standing, error), teamOf func(name string) string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(standing{read}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := prometheus.ExponentialBuckets(0.001, 4, 8)
	return &Metrics{
		gatherer:     byTeam{registry: registry, teamOf: teamOf},
		decisions:    counter("remit_decisions_total", "Decisions committed by this replica.", "action", "outcome"),
		policyErrors: counter("remit_policy_errors_total", "Decisions whose policy could not be evaluated.", "action"),
		attempts:     counter("remit_attempts_total", "Outcomes of attempts recorded by this replica.", "action", "outcome"),
		entered:      counter("remit_intents_total", "Intents that this replica moved to a state, such as SUCCEEDED or ESCALATED.", "action", "state"),
		incomplete:   counter("remit_reconcile_errors_total", "Scheduled comparisons with a target's inventory that did not finish.", "action"),
		refusals:     counter("remit_refusals_total", "Failed sign-ins, and refused approvals, changes and exports.", "kind", "reason"),
		unwitnessed:  add.NewGaugeVec(prometheus.GaugeOpts{Name: "remit_unwitnessed_receipts", Help: "Sealed receipts that a witness has not yet cosigned."}, []string{"witness"}),
		calls:        add.NewHistogramVec(prometheus.HistogramOpts{Name: "remit_call_seconds", Help: "How long attempts took at their target.", Buckets: seconds}, []string{"target"}),
		commits:      add.NewHistogram(prometheus.HistogramOpts{Name: "remit_commit_seconds", Help: "How long changes waited for their commit.", Buckets: seconds}),
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.gatherer, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// Declare starts an action's counts of errors at zero, so that the first one shows as an increase.
func (m *Metrics) Declare(action string) {
	m.policyErrors.WithLabelValues(action)
	m.incomplete.WithLabelValues(action)
}

// Incomplete counts a comparison that did not finish, and so may have missed a break.
func (m *Metrics) Incomplete(action string) { m.incomplete.WithLabelValues(action).Inc() }

// Committed counts a change's receipts.
func (m *Metrics) Committed(steps []intent.Step, took time.Duration) {
	m.commits.Observe(took.Seconds())
	for i := range steps {
		r := &steps[i].Receipt
		switch r.Kind {
		case receipts.KindDecision:
			m.decisions.WithLabelValues(r.Action, r.Outcome).Inc()
			if slices.Contains(r.Reasons, string(intent.PolicyError)) {
				m.policyErrors.WithLabelValues(r.Action).Inc()
			}
		case receipts.KindEffect:
			m.attempts.WithLabelValues(r.Action, r.Outcome).Inc()
		}
		if r.State != "" {
			m.entered.WithLabelValues(r.Action, r.State).Inc()
		}
	}
}

// Called times one attempt.
func (m *Metrics) Called(target string, took time.Duration) {
	m.calls.WithLabelValues(target).Observe(took.Seconds())
}

// Refused counts a request that was turned away.
func (m *Metrics) Refused(kind, reason string) { m.refusals.WithLabelValues(kind, reason).Inc() }

// Witnessed notes how far a witness is behind the log.
func (m *Metrics) Witnessed(witness string, behind int64) {
	m.unwitnessed.WithLabelValues(witness).Set(float64(behind))
}
