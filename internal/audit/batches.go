package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// batchStory is what the log says about a batch that is open. It is written apart from package batch, so
// that a fault there shows here.
type batchStory struct {
	receipts.BatchTerms
	digest string
	// teams has those that the terms name.
	teams authority.Teams
	// These three are worked out from the members' own receipts.
	sum    receipts.BatchDigest
	totals map[string]int64
	parts  map[string]receipts.BatchPart
	// firstAction is that of the first member that the export has.
	firstAction string
	// members is by index. An export of some intents may have only a few.
	members map[int]*memberStory
	// counts has the members' states.
	counts map[intent.State]int

	// approved counts the members that have ever been APPROVED.
	approved int
	// claimed is the state that the batch last said it had.
	claimed         batch.State
	stopped, paused bool
	// lastUndone is the index of the member that it has last seen undone.
	lastUndone, undone int
	indexOf            map[string]int
}

type memberStory struct {
	state    intent.State
	approved bool
}

func (r *reader) batchStep(e *receipts.Entry) error {
	if r.batches == nil {
		return nil
	}
	if e.Seq == 0 {
		if err := r.beginBatch(e); err != nil {
			return err
		}
	}
	b := r.batches[e.Chain]
	if b == nil {
		if e.Outcome != receipts.OutcomeErased && r.whole && !e.AfterGap {
			return errors.New("the batch had already ended")
		}
		return nil
	}
	if e.AfterGap {
		delete(r.batches, e.Chain) // the gap has been reported
		return nil
	}
	switch e.Outcome {
	case "stopped":
		b.stopped = true
	case "restored":
		b.paused = true
	case "resumed":
		b.paused = false
	case "member_undone":
		return r.memberUndone(b, e)
	}
	state := batch.State(e.BatchState)
	// A batch whose members all end at once says so before their receipts.
	if len(b.members) < b.Size || (state != batch.Undoing && !state.Final()) {
		b.claimed = state
		return nil
	}
	return r.endOrUndo(e.Chain, state)
}

func (r *reader) beginBatch(e *receipts.Entry) error {
	b := &batchStory{
		digest: e.Digest, teams: authority.Teams{}, totals: map[string]int64{}, parts: map[string]receipts.BatchPart{},
		members: map[int]*memberStory{}, counts: map[intent.State]int{}, indexOf: map[string]int{},
	}
	if e.Outcome != "proposed" || json.Unmarshal(e.Terms, &b.BatchTerms) != nil || b.Size < 1 {
		return errors.New("a batch must begin with its proposal")
	}
	for team := range b.Teams {
		b.teams[team] = true
	}
	b.sum = receipts.NewBatchDigest(b.BatchTerms)
	b.lastUndone = b.Size
	r.batches[e.Chain] = b
	return ifJudgeable(r.history.signedIn(&e.Receipt))
}

// endOrUndo holds a state that needs every member's outcome to those outcomes.
func (r *reader) endOrUndo(id string, state batch.State) error {
	b := r.batches[id]
	if state.Final() {
		delete(r.batches, id)
		r.findings.Batches++
	}
	for member, n := range b.counts {
		if n > 0 && !member.Final() {
			return fmt.Errorf("the batch is %s while a member is %s", state, member)
		}
	}
	succeeded := b.counts[intent.Succeeded]
	var truthful bool
	switch state {
	case batch.Done:
		truthful = succeeded == b.Size
	case batch.NothingDone:
		truthful = succeeded == 0
	case batch.Undone:
		truthful = succeeded > 0 && b.undone == succeeded
	default:
		truthful = succeeded > 0 && succeeded < b.Size
	}
	if !truthful {
		return fmt.Errorf("the batch is %s, although %d of its %d members SUCCEEDED and %d were undone", state, succeeded, b.Size, b.undone)
	}
	return nil
}

func (r *reader) memberUndone(b *batchStory, e *receipts.Entry) error {
	if len(b.members) < b.Size {
		return nil
	}
	index, isMember := b.indexOf[e.Subject]
	if !isMember || b.members[index].state != intent.Succeeded || index >= b.lastUndone {
		return fmt.Errorf("%s is not the next member that SUCCEEDED, counting back", e.Subject)
	}
	b.lastUndone = index
	b.undone++
	if _, succeeded := r.books.effects[r.books.hash(e.Link)[0]]; !succeeded && r.whole {
		return fmt.Errorf("intent %s, which is said to have undone the member, has not SUCCEEDED", e.Link)
	}
	return nil
}

// memberStep takes in a receipt of an intent that may be a batch's member.
func (r *reader) memberStep(s *Story, e *receipts.Entry) error {
	if s.member == nil || r.batches == nil {
		return nil
	}
	b := r.batches[s.Batch]
	if b == nil {
		if r.whole && e.Seq == 0 {
			return fmt.Errorf("no open batch %s comes before it", s.Batch)
		}
		return nil
	}
	var err error
	if e.Seq == 0 {
		err = cmp.Or(b.enlist(s), r.checkTeam(b, s))
	}
	if e.Kind == receipts.KindAttempt && s.Attempts == 1 {
		err = b.admits(s.member.Index)
	}
	if m := b.members[s.member.Index]; m != nil && m.state != s.State {
		b.counts[m.state]--
		b.counts[s.State]++
		m.state = s.State
		if s.State == intent.Approved && !m.approved {
			m.approved = true
			b.approved++
		}
	}
	if b.claimed.Final() && len(b.members) == b.Size && b.counts[""] == 0 {
		return errors.Join(err, r.endOrUndo(s.Batch, b.claimed))
	}
	return err
}

func (b *batchStory) enlist(s *Story) error {
	m := s.member
	team := b.teams.Owner(s.Action)
	told := receipts.BatchPart{Size: m.Size, Totals: m.Totals}
	if m.Index < 0 || m.Index >= b.Size || b.members[m.Index] != nil || !samePart(told, b.statedParts()[team]) {
		return errors.New("its place, or what its policy was told of its batch, is not what the batch says")
	}
	b.members[m.Index] = &memberStory{}
	b.indexOf[s.ID] = m.Index
	b.counts[""]++
	b.sum.Add(s.Digest)
	b.firstAction = cmp.Or(b.firstAction, s.Action)
	b.addAmount(team, s)
	switch {
	case len(b.members) < b.Size:
	case b.sum.String() != b.digest || !maps.Equal(b.totals, b.Totals):
		return errors.New("the batch's digest or totals are not those of its members")
	case !maps.EqualFunc(b.parts, b.statedParts(), samePart):
		return errors.New("the batch's parts are not those of its teams' members")
	}
	return nil
}

// addAmount counts a member in its team's part and in the totals.
func (b *batchStory) addAmount(team string, s *Story) {
	part := b.parts[team]
	if part.Size == 0 {
		part.Totals = map[string]int64{}
	}
	part.Size++
	if s.Amount != nil {
		part.Totals[s.Unit] += *s.Amount
		b.totals[s.Unit] += *s.Amount
	}
	b.parts[team] = part
}

// statedParts gives what the members must have been told, by team. A batch that names no teams is one part.
func (b *batchStory) statedParts() map[string]receipts.BatchPart {
	if b.Teams != nil {
		return b.Teams
	}
	return map[string]receipts.BatchPart{"": {Size: b.Size, Totals: b.Totals}}
}

func samePart(a, b receipts.BatchPart) bool {
	return a.Size == b.Size && maps.Equal(a.Totals, b.Totals)
}

// checkTeam holds the way in which a batch parts its members to the bundle's teams.
func (r *reader) checkTeam(b *batchStory, s *Story) error {
	active, err := r.history.bundle()
	if err != nil {
		return ifJudgeable(err)
	}
	counted := b.teams.Owner(s.Action)
	if b.Teams == nil {
		counted = active.TeamOf(b.firstAction)
	}
	if team := active.TeamOf(s.Action); team != counted {
		return fmt.Errorf("it is of the team %q, and its batch counts it with %q", team, counted)
	}
	return nil
}

// admits says why a member should not have begun its first attempt.
func (b *batchStory) admits(index int) error {
	before := b.members[index-1]
	switch {
	case b.stopped || b.paused:
		return errors.New("its batch had stopped, or was paused")
	case b.Order != receipts.OrderSequence:
	case before != nil && before.state != intent.Succeeded:
		return fmt.Errorf("the member before it in its sequence was %s", before.state)
	case index == 0 && b.approved < len(b.members):
		return errors.New("its sequence started before every member was approved")
	}
	return nil
}
