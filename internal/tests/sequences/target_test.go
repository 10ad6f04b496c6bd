package sequences_test

import (
	"fmt"
	"time"

	"github.com/remit/remit/internal/intent"
)

// target does whatever it is asked to, in any order and as often, unless the attempt is fenced.
type target struct {
	// booked is by intent. done and undone count by the member's index.
	booked       map[string]bool
	done, undone map[int]int
	// undoing says that the batch has had something undone.
	undoing  bool
	fences   map[string]int
	underWay map[string]int
}

func newTarget() target {
	return target{booked: map[string]bool{}, done: map[int]int{}, undone: map[int]int{}, fences: map[string]int{}, underWay: map[string]int{}}
}

// send gives what the sender knows by the attempt's deadline. The request may land much later.
func (p *process) send(id string, a intent.Attempt) intent.Reply {
	reply := intent.Reply{Outcome: intent.OutcomeUnknown}
	refuses, lost, unanswered := p.chance(0.12), p.fault(0.7), p.fault(1.5)
	travel := p.upTo(20 * ms)
	if p.fault(1) {
		travel = p.upTo(8 * time.Second)
	}
	p.underWay[id]++
	p.after(travel, func() {
		p.underWay[id]--
		switch {
		case lost || a.Number <= p.fences[id]:
		case refuses:
			reply.Outcome = intent.OutcomeRefused
		default:
			p.book(id)
			reply.Outcome = intent.OutcomeSucceeded
		}
	})
	if lost || unanswered {
		p.reach("a lost request or reply")
		p.sleep(a.Deadline.Sub(p.clock()))
		return intent.Reply{Outcome: intent.OutcomeUnknown}
	}
	p.sleep(min(travel+ms, a.Deadline.Sub(p.clock())))
	return reply
}

func (w *world) book(id string) {
	w.note("the target books %s", id)
	var verb string
	var index int
	if _, err := fmt.Sscan(id, &verb, &index); err != nil {
		panic(err)
	}
	w.booked[id] = true
	if verb == "step" {
		w.judgeStep(index)
		w.done[index]++
	} else {
		w.judgeUndo(index, id == undoID(w.members[index], "by the batch"))
		w.undone[index]++
	}
	w.judgeState()
}

func (p *process) readBack(in intent.Intent) intent.Readback {
	rb := intent.Readback{Attempt: in.LatestAttempt(), Fenced: in.NeedsFence(p.rules)}
	p.hop()
	if rb.Fenced {
		p.fences[in.ID] = max(p.fences[in.ID], rb.Attempt)
	}
	rb.Began = p.clock()
	p.hop()
	switch {
	case p.fault(1.5):
		rb.Found = intent.FoundError
	case p.booked[in.ID]:
		rb.Found = intent.FoundSucceeded
	default:
		rb.Found = intent.FoundNothing
	}
	return rb
}
