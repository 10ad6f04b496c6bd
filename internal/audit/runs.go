package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/topology"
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
	s.authorFrozen = nil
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
	instance, given, err := bindAt(active, s, e)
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
	verdict := citation.Check(cited.Run, e.Time)
	if len(verdict.Refusals) > 0 {
		return fmt.Errorf("judged again, it fails on its %s", verdict.Refusals[0].Message)
	}
	// Only release 1 names no arithmetic. It did not ask about authors, and disclosed no gaps.
	if e.Arithmetic != "" {
		standing := r.history.graph.JudgeAuthors(verdict.Authors, s.Request, e.Time)
		if standing.Void != nil {
			return fmt.Errorf("judged again, it fails on its %s", standing.Void.Message)
		}
		s.authorFrozen = standing.Held
		if err := disclosed(citation.Demand, verdict, s.Content(), given.Evidence); err != nil {
			return err
		}
	}
	s.evidence = checked
	return nil
}

// disclosed returns an error unless approvers and the policy were told what the evidence lacks.
func disclosed(demand topology.Evidence, verdict run.Verdict, content pin.Content, given json.RawMessage) error {
	var exhibits map[string]action.Exhibit
	if json.Unmarshal(given, &exhibits) != nil || len(exhibits) != len(verdict.Cited) {
		return errors.New("the policy was given other slots of evidence than it cites")
	}
	sameCode := func(a, b authority.Reason) bool { return a.Code == b.Code }
	for _, slot := range demand.Slots {
		m := verdict.Cited[slot]
		gaps := verdict.Gaps[slot]
		told := exhibits[slot].Incomplete
		switch {
		case m == nil:
		case exhibits[slot].Handle != m.Handle:
			return fmt.Errorf("the policy was given another result as evidence %s than it cites", slot)
		case m.Incomplete && !slices.EqualFunc(content.Evidence[slot].Gaps, gaps, sameCode):
			return fmt.Errorf("approvers were not shown what evidence %s went without: %s", slot, authority.Join(gaps))
		case slices.Contains(demand.MayBeIncomplete, slot) && (told == nil || *told != (gaps != nil)):
			return fmt.Errorf("the policy was not told rightly whether evidence %s is incomplete", slot)
		}
	}
	return nil
}

// evidenceState is what became of the evidence of a story's latest decision.
type evidenceState int

const (
	notDemanded evidenceState = iota
	unchecked
	checked
)
