package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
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
	EvidenceUndecided  Code = "EVIDENCE_UNDECIDED"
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

// Verdict is what a citation amounts to. It holds only if there are no Refusals, and if all its Authors
// still count, which a run cannot know.
type Verdict struct {
	// Cited holds, by slot, the results that the proposer was entitled to show, even if they do not count.
	Cited map[string]*Message
	// Gaps says, by slot, what those went without.
	Gaps map[string][]authority.Reason
	// Dormant lists the slots that are rightly empty, because no route has woken their tasks.
	Dormant []string
	// Authors sent the results that hold, those that left a task dormant, and everything behind them.
	Authors  []authority.Author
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
	h := hearing{Citation: c, run: r, now: now, authors: newAuthors(r)}
	h.Cited = map[string]*Message{}
	h.Gaps = map[string][]authority.Reason{}
	if r != nil {
		h.view = r.View(now)
		if h.view.State == StateOpen {
			h.Until = h.view.Next
		}
	}
	var empty []string
	for _, slot := range c.Demand.Slots {
		if c.Handles[slot] == "" && slices.Contains(c.Demand.IfWoken, slot) {
			empty = append(empty, slot)
		} else {
			h.object(slot, h.checkCited(slot))
		}
	}
	// Every demand has a slot that is always required. Whoever could not show even that learns nothing of the run.
	if len(h.Cited) > 0 {
		for _, slot := range empty {
			h.object(slot, h.checkEmpty(slot))
		}
	}
	h.Authors = h.authors.list
	return h.Verdict
}

// hearing is a citation that is being judged.
type hearing struct {
	Citation
	Verdict
	run     *Run
	view    *View
	now     time.Time
	authors *authors
}

func (h *hearing) object(slot string, refusal *Refusal) {
	if refusal != nil {
		refusal.Task = slot
		refusal.Message = fmt.Sprintf("evidence %s: %s", slot, refusal.Message)
		h.Refusals = append(h.Refusals, refusal)
	}
}

func (h *hearing) checkCited(slot string) *Refusal {
	m, refusal := h.find(h.run, slot)
	if refusal != nil {
		return refusal
	}
	h.Cited[slot] = m
	h.Gaps[slot] = h.run.gapsOf(m)
	if refusal := h.weigh(slot, m); refusal != nil {
		return refusal
	}
	h.restOn(slot, m)
	return nil
}

// checkEmpty is for a slot that is required only if its task is awake.
func (h *hearing) checkEmpty(slot string) *Refusal {
	grounds, refusal := h.view.whyAsleep(slot)
	if refusal != nil {
		return refusal
	}
	for _, m := range grounds {
		if h.isStale(m) {
			return objection(EvidenceStale, "its task stayed dormant on the word of %s, whose %s; open another run", m.From, h.describeAge(m))
		}
		h.restOn(slot, m)
	}
	h.Dormant = append(h.Dormant, slot)
	return nil
}

// restOn makes the verdict last only while a result is fresh and its authors count.
func (h *hearing) restOn(slot string, m *Message) {
	h.authors.add(slot, m)
	if stale := m.Oldest.Add(time.Duration(h.Demand.MaxAge)); h.Until.IsZero() || stale.Before(h.Until) {
		h.Until = stale
	}
}

func (h *hearing) isStale(m *Message) bool {
	return h.now.Sub(m.Oldest) >= time.Duration(h.Demand.MaxAge)
}

func (h *hearing) describeAge(m *Message) string {
	age := topology.Duration(h.now.Sub(m.Oldest).Round(time.Second))
	return fmt.Sprintf("oldest input is %s old, and the limit is %s", age, h.Demand.MaxAge)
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

func (h *hearing) weigh(slot string, m *Message) *Refusal {
	switch v := h.view; {
	case v.State != StateOpen && v.State != StateDone:
		return objection(EvidenceRunClosed, "its run is %s: %s; open another", v.State, v.Why)
	case v.run.IsTrial():
		return objection(EvidenceTrial, "its run was opened without some of its edges, so it is only a trial; open another with all of them")
	case v.run.superseded[m.Handle]:
		return objection(EvidenceSuperseded, "it has been superseded; Gather again, and propose with the new result")
	case m.Outcome != OutcomeDone:
		return objection(EvidenceAbstained, "its outcome is %s, so there is nothing to cite", m.Outcome)
	case m.Incomplete && !slices.Contains(h.Demand.MayBeIncomplete, slot):
		return objection(EvidenceIncomplete, "it is incomplete: %s; open another run", authority.Join(h.Gaps[slot]))
	case h.isStale(m):
		return objection(EvidenceStale, "its %s; open another run", h.describeAge(m))
	}
	if err := h.Agrees(slot, m); err != nil {
		return objection(EvidenceDisagrees, "%v; propose what the evidence says", err)
	}
	return nil
}
