package batches

import (
	"context"
	"maps"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/receipts"
)

const (
	maxLargest = 5
	maxUnusual = 50
	// maxMeters bounds the budgets that are shown. One that counts each resource apart can have thousands.
	maxMeters = 12
)

// Review is what one principal needs to judge a batch.
type Review struct {
	Seen
	// Awaiting adds up the members that await approval and that the principal may see. Approves adds up
	// those that its approval would approve.
	Awaiting, Approves batch.Sum
	Left               []Left
	// Approved says that some members have the principal's approval already.
	Approved bool
	// Largest and Unusual are set while the batch awaits approval. MoreUnusual counts those that are not listed.
	Largest     []intent.Intent
	Unusual     []Unusual
	MoreUnusual int
	// Charges are what the members that have not been sent would take, one for each meter.
	Charges []authority.Charge
	// Undos names, for each of the members' actions, the action that undoes it.
	Undos map[string]string
	// Challenge is set if the approval could fill a seat that must be signed for.
	Challenge []byte
}

// Unusual is a member that stands out, and why.
type Unusual struct {
	intent.Intent
	Why []intent.Reason
}

// Review reads a batch for whoever may see it, as if they were to approve all but some members.
func (s *Service) Review(ctx context.Context, caller authority.Actor, id string, except []string) (r Review, err error) {
	if len(except) > batch.MaxSize {
		return r, refusal.InvalidField("except", "it may name at most %d members", batch.MaxSize)
	}
	r.Seen, err = s.Open(ctx, caller, id)
	if err != nil {
		return r, err
	}
	if err := s.readUndos(ctx, &r); err != nil || (r.State != batch.AwaitingApproval && except == nil) {
		return r, err
	}
	c, err := s.choose(ctx, &r.Seen, except, true, func(m *intent.Intent) { r.Approves.Add(m, nil) })
	if err != nil {
		return r, err
	}
	r.Left = c.Left
	r.Approved = c.approvedBefore > 0
	if c.wantsSignature {
		r.Challenge = receipts.NewApprovedSet(r.ID, c.approve).Challenge(s.Ledger.Installation(), r.Who.ID)
	}
	return r, s.survey(ctx, &r, c.reject)
}

// readUndos goes by the bundle that the members were proposed under, which is the same for all.
func (s *Service) readUndos(ctx context.Context, r *Review) error {
	if r.OnFailure != receipts.OnFailureUndo {
		return nil
	}
	first, err := s.find(ctx, &r.Batch, nil, r.Shows)
	if err != nil || first == nil {
		return err
	}
	shown := map[string]bool{}
	err = s.each(ctx, &r.Batch, nil, func(m *intent.Intent) { shown[m.Action] = shown[m.Action] || r.Shows(m) })
	if err != nil {
		return err
	}
	maps.DeleteFunc(shown, func(_ string, is bool) bool { return !is })
	r.Undos = map[string]string{}
	for name := range shown {
		pinned, err := s.Authority.Bundles.Declaring(ctx, first.Bundle, name)
		if err != nil {
			return err
		}
		if act := pinned.Action(name); act != nil && act.Undo != "" {
			r.Undos[name] = act.Undo
		}
	}
	return nil
}

func (s *Service) survey(ctx context.Context, r *Review, leftOut map[string]bool) error {
	var survey batch.Survey
	err := s.eachPage(ctx, &r.Batch, nil, 0, func(page []intent.Intent) (bool, error) {
		for _, m := range page {
			if !r.Shows(&m) || leftOut[m.ID] {
				continue
			}
			if err := s.Ledger.Complete(ctx, &m); err != nil {
				return false, err
			}
			content, _ := pin.Open(m.Content, m.Digest) // an erased one has no fields
			survey.Add(&m, content.Fields)
			for _, slot := range content.IncompleteSlots() {
				survey.AddGaps(slot, content.Evidence[slot].Gaps)
			}
			s.addWaiting(r, &m)
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	r.Largest, err = s.readWhole(ctx, survey.Largest(maxLargest))
	if err != nil {
		return err
	}
	return s.readUnusual(ctx, r, survey.Unusual())
}

func (s *Service) addWaiting(r *Review, m *intent.Intent) {
	if m.State == intent.AwaitingApproval {
		r.Awaiting.Add(m, s.Authority.Tally(m).Filled)
	}
	oversees := r.Who.May(authority.Approve, m.Request) || r.Who.May(authority.Inspect, m.Request)
	if !m.State.Waiting() || !oversees {
		return
	}
	question := authority.Question{Request: m.Request, Proposer: m.Proposer, Executor: m.Executor}
	for _, charge := range s.Authority.Decide(question, s.Ledger.Now()).Charges {
		if i := slices.IndexFunc(r.Charges, func(c authority.Charge) bool { return c.Meter == charge.Meter }); i >= 0 {
			r.Charges[i].Amount += charge.Amount
		} else if len(r.Charges) < maxMeters {
			r.Charges = append(r.Charges, charge)
		}
	}
}

func (s *Service) readUnusual(ctx context.Context, r *Review, all []batch.Unusual) error {
	var ids []string
	for _, u := range all[:min(len(all), maxUnusual)] {
		ids = append(ids, u.ID)
	}
	members, err := s.readWhole(ctx, ids)
	for i, m := range members {
		r.Unusual = append(r.Unusual, Unusual{Intent: m, Why: all[i].Why})
	}
	r.MoreUnusual = len(all) - len(members)
	return err
}

// readWhole reads intents in order, as many as a page holds.
func (s *Service) readWhole(ctx context.Context, ids []string) (list []intent.Intent, err error) {
	for bytes := 0; len(list) < len(ids) && bytes <= memory.MaxPage/2; {
		in, err := s.Ledger.Intent(ctx, ids[len(list)])
		if err != nil {
			return nil, err
		}
		list = append(list, in)
		bytes += in.Size()
	}
	return list, s.Undos.MarkAll(ctx, list)
}
