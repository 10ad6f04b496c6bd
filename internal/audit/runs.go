package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/receipts"
)

// runs replays the runs that could give evidence. The nil runs replays none.
type runs struct {
	// byID holds nil for a run that cannot be replayed, or whose evidence has all gone stale.
	byID       map[string]*replayed
	untilPrune int
}

type replayed struct {
	*run.Run
	bundle *bundle.Bundle
	// stale is when nothing that it holds so far can count any more, and maxAge how long after an event that is.
	stale  time.Time
	maxAge time.Duration
}

func newRuns() *runs { return &runs{byID: map[string]*replayed{}} }

func (rs *runs) follow(e *receipts.Entry, h *history) {
	if rs == nil {
		return
	}
	r := rs.byID[e.Chain]
	rs.byID[e.Chain] = nil
	var detail struct{ Data run.Event }
	if e.AfterGap || e.Outcome == receipts.OutcomeErased || (r == nil && e.Seq > 0) || json.Unmarshal(e.Beside, &detail) != nil {
		return
	}
	if e.Seq == 0 {
		r = opened(e, h)
	}
	if r == nil || r.apply(detail.Data) != nil {
		return
	}
	r.stale = e.Time.Add(r.maxAge)
	rs.byID[e.Chain] = r
	rs.prune(e.Time)
}

// apply survives an event that no replica could have made, which a run takes for a bug.
func (r *replayed) apply(event run.Event) error {
	return safely.Do(func() error {
		r.Apply(event)
		return nil
	})
}

// opened is nil unless an action of the run's bundle demands evidence from its topology.
func opened(e *receipts.Entry, h *history) *replayed {
	b, err := h.decidedUnder(&e.Receipt)
	if err != nil || b.Topologies[e.Subject] == nil {
		return nil
	}
	r := &replayed{Run: run.Replay(e.Chain, b.Topologies[e.Subject].Plan, nil), bundle: b}
	for _, demand := range b.Evidence {
		if demand.Topology == e.Subject {
			r.maxAge = max(r.maxAge, time.Duration(demand.MaxAge))
		}
	}
	if r.maxAge == 0 {
		return nil
	}
	return r
}

// prune runs seldom enough that its cost for each event stays the same however many runs there are.
func (rs *runs) prune(now time.Time) {
	if rs.untilPrune--; rs.untilPrune > 0 {
		return
	}
	rs.untilPrune = len(rs.byID) + 10_000
	for id, r := range rs.byID {
		if r != nil && now.After(r.stale) {
			rs.byID[id] = nil
		}
	}
}

// evidence judges an intent's evidence again, against its run as the log has it at an allowing decision.
// It notes on the story whether that could be done.
func (r *reader) evidence(s *Story, e *receipts.Entry) error {
	active, err := r.history.decidedUnder(&e.Receipt)
	s.evidence = notDemanded
	if err != nil || r.runs == nil || active.Evidence[s.Action] == nil {
		return nil //nolint:nilerr // the check of the attempt reports that
	}
	s.evidence = unchecked
	if !s.hasInput(e) {
		return nil
	}
	citation := run.Citation{Demand: *active.Evidence[s.Action], Proposer: s.Proposer.ID, Handles: map[string]string{}}
	for slot, cited := range s.Content().Evidence {
		citation.Handles[slot] = cited.Handle
	}
	cited, seen := r.runs.byID[citation.Run()]
	switch {
	case !seen && r.whole:
		return errors.New("its evidence is from no run that the log has")
	case cited == nil:
		return nil
	}
	instance, _, err := bindAt(active, s, e)
	if err != nil {
		return err
	}
	instance = instance.Under(s.Content().Arithmetic)
	citation.Outdated = cited.bundle != active && !active.SameTopology(cited.bundle, cited.Topology)
	citation.Agrees = func(slot string, m *run.Message) error {
		if agrees, condition, err := instance.Agrees(r.ctx, slot, m.Summary); !agrees {
			return errors.Join(fmt.Errorf("%s does not hold", condition), err)
		}
		return nil
	}
	citation.Subject, err = instance.Subject(r.ctx)
	if err != nil {
		return err
	}
	if refusals := citation.Check(cited.Run, e.Time).Refusals; len(refusals) > 0 {
		return fmt.Errorf("judged again, it fails on its %s", refusals[0].Message)
	}
	s.evidence = checked
	return nil
}

// evidenceState is what became of the evidence of a story's latest decision.
type evidenceState int

const (
	notDemanded evidenceState = iota
	unchecked
	checked
)
