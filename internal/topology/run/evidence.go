package run

import (
	"fmt"
	"time"

	"github.com/remit/remit/internal/topology"
)

// The reasons for which evidence does not count.
const (
	EvidenceMissing    Code = "EVIDENCE_MISSING"
	EvidenceUnknown    Code = "EVIDENCE_UNKNOWN"
	EvidenceWrongRun   Code = "EVIDENCE_WRONG_RUN"
	EvidenceWrongTask  Code = "EVIDENCE_WRONG_TASK"
	EvidenceTrial      Code = "EVIDENCE_TRIAL"
	EvidenceRunClosed  Code = "EVIDENCE_RUN_CLOSED"
	EvidenceSealed     Code = "EVIDENCE_SEALED"
	EvidenceSuperseded Code = "EVIDENCE_SUPERSEDED"
	EvidenceAbstained  Code = "EVIDENCE_ABSTAINED"
	EvidenceIncomplete Code = "EVIDENCE_INCOMPLETE"
	EvidenceStale      Code = "EVIDENCE_STALE"
	EvidenceDisagrees  Code = "EVIDENCE_DISAGREES"
)

// Citation is a proposal's evidence, beside what its action demands.
type Citation struct {
	Demand topology.Evidence
	// Subject is the value of the demand's expression.
	Subject  string
	Proposer string
	// Outdated says that the active bundle no longer declares the topology as the run pinned it.
	Outdated bool
	// Handles are by slot.
	Handles map[string]string
	// Agrees says why a slot's condition does not hold for the proposal's params, or returns nil.
	Agrees func(slot string, m *Message) error
}

// Verdict is what a citation amounts to. It holds only if there are no Refusals.
type Verdict struct {
	// Cited holds, by slot, the results that the proposer was entitled to show, even if they do not count.
	Cited    map[string]*Message
	Refusals []*Refusal
	// Until is the first moment at which time alone may change the verdict.
	Until time.Time
}

// Run gives the id of the run that the citation draws on, which is that of its first slot.
func (c Citation) Run() string {
	for _, slot := range c.Demand.Slots {
		if handle := c.Handles[slot]; handle != "" {
			return ID(handle)
		}
	}
	return ""
}

// Check judges a citation. r is the run that it names, or nil if there is none.
func (c Citation) Check(r *Run, now time.Time) Verdict {
	verdict := Verdict{Cited: map[string]*Message{}}
	object := func(slot string, refusal *Refusal) {
		refusal.Task = slot
		refusal.Message = fmt.Sprintf("evidence %s: %s", slot, refusal.Message)
		verdict.Refusals = append(verdict.Refusals, refusal)
	}
	var v *View
	if r != nil {
		v = r.View(now)
		if v.State == StateOpen {
			verdict.Until = v.Next
		}
	}
	for _, slot := range c.Demand.Slots {
		m, refusal := c.find(r, slot)
		if refusal == nil {
			verdict.Cited[slot] = m
			refusal = c.weigh(v, slot, m, now)
		}
		if refusal != nil {
			object(slot, refusal)
		} else if stale := m.Oldest.Add(time.Duration(c.Demand.MaxAge)); verdict.Until.IsZero() || stale.Before(verdict.Until) {
			verdict.Until = stale
		}
	}
	return verdict
}

func objection(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// find says the same of a handle that the proposer may not read as of one that does not exist.
func (c Citation) find(r *Run, slot string) (*Message, *Refusal) {
	handle := c.Handles[slot]
	switch {
	case handle == "":
		return nil, objection(EvidenceMissing, "none was given; cite the handle of that task's result")
	case ID(handle) != c.Run():
		return nil, objection(EvidenceWrongRun, "it is not from the same run as the rest; take all from one run")
	case r == nil || r.messages[handle] == nil || !r.MayRead(c.Proposer, handle):
		return nil, objection(EvidenceUnknown, "%s has been given no result with that handle; cite one from its own Gather", c.Proposer)
	}
	switch m := r.messages[handle]; {
	case r.Topology != c.Demand.Topology:
		return nil, objection(EvidenceWrongRun, "it is from a run of %s, and must be from one of %s", r.Topology, c.Demand.Topology)
	case c.Outdated:
		return nil, objection(EvidenceWrongRun, "the topology %s or its artefacts have changed since its run was opened; open another", r.Topology)
	case r.Subject != c.Subject:
		return nil, objection(EvidenceWrongRun, "its run is about %.80q, and this proposal is about %.80q", r.Subject, c.Subject)
	case m.Role != RoleResult || m.From.Task != slot:
		return nil, objection(EvidenceWrongTask, "it is a %s from %s, and must be the result of %s", m.Role, m.From.Task, slot)
	case r.sealed(m):
		return nil, objection(EvidenceSealed, "it is sealed until its contest closes")
	default:
		return m, nil
	}
}

func (c Citation) weigh(v *View, slot string, m *Message, now time.Time) *Refusal {
	switch age := now.Sub(m.Oldest); {
	case v.State != StateOpen && v.State != StateDone:
		return objection(EvidenceRunClosed, "its run is %s: %s; open another", v.State, v.Why)
	case v.run.IsTrial():
		return objection(EvidenceTrial, "its run was opened without some of its edges, so it is only a trial; open another with all of them")
	case v.run.superseded[m.Handle]:
		return objection(EvidenceSuperseded, "it has been superseded; Gather again, and propose with the new result")
	case m.Outcome != OutcomeDone:
		return objection(EvidenceAbstained, "its outcome is %s, so there is nothing to cite", m.Outcome)
	case m.Incomplete:
		return objection(EvidenceIncomplete, "it is built on inputs of which some were missing; open another run")
	case age >= time.Duration(c.Demand.MaxAge):
		return objection(EvidenceStale, "its oldest input is %s old, and the limit is %s; open another run",
			topology.Duration(age.Round(time.Second)), c.Demand.MaxAge)
	}
	if err := c.Agrees(slot, m); err != nil {
		return objection(EvidenceDisagrees, "%v; propose what the evidence says", err)
	}
	return nil
}
