package batches

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Request asks for a batch.
type Request struct {
	IdempotencyKey, Note string
	// Proposals may lack keys. Each then gets one from the batch's, and its index.
	Proposals        []kernel.Proposal
	Order, OnFailure string
}

// note is the data of a batch's first detail.
type note struct {
	Note string `json:"note,omitempty"`
}

// memberCost is about what a member takes in memory until it is stored, beside its params.
const memberCost = 8 * memory.KiB

// maxDecisions is how often a batch is decided, if authority keeps narrowing meanwhile.
const maxDecisions = 8

// proposal is a request on its way to becoming a batch.
type proposal struct {
	*Service
	Request
	caller authority.Actor
	// roots are the ids under which the caller's keys may have been stored.
	roots  []string
	drafts *kernel.Drafts
	asked  string
	// execute says that the caller wants it executed, and rehearsal that nothing is to be stored.
	execute, rehearsal bool
}

// Propose stores a batch with all its members, or returns the one that the key made before. With execute,
// it also asks for their execution.
func (s *Service) Propose(ctx context.Context, caller authority.Actor, r Request, execute bool) (b batch.Batch, repeated bool, err error) {
	if r.IdempotencyKey == "" {
		return b, false, refusal.InvalidField("idempotency_key", "it is required; derive it from the job, so that a retry sends the same one")
	}
	if begins, _ := ids.MatchEffectKey(r.IdempotencyKey); begins {
		return b, false, refusal.InvalidField("idempotency_key", "it is the key of a task's effect, which the run looks for on one intent; give it to that member")
	}
	p := &proposal{Service: s, Request: r, execute: execute}
	done, err := p.begin(ctx, caller)
	if err != nil {
		return b, false, err
	}
	defer done()
	b, repeated, err = p.store(ctx)
	switch {
	case err != nil:
	case repeated && execute:
		b, err = s.requestExecution(ctx, caller, b.ID)
	default:
		s.carrySoon(ctx, b.ID)
	}
	return b, repeated, err
}

// Preview decides a batch as Propose would, and stores nothing. Each member meets its budgets as those
// before it would leave them. The report lists so many members, those that would not be sent first. If the
// key has made a batch, the report has only that.
func (s *Service) Preview(ctx context.Context, caller authority.Actor, r Request, listed int) (report Report, sum batch.Sum, err error) {
	p := &proposal{Service: s, Request: r, rehearsal: true}
	done, err := p.begin(ctx, caller)
	if err != nil {
		return report, sum, err
	}
	defer done()
	if earlier, repeated, err := p.findEarlier(ctx); err != nil || repeated {
		return Report{Batch: earlier, Repeated: repeated}, sum, err
	}
	c, changes, _, err := p.decide(ctx)
	if err != nil {
		return report, sum, err
	}
	members := intentsOf(changes)
	batch.MarkRepeats(members)
	for _, m := range members {
		sum.Add(m, nil)
	}
	report = Report{Batch: c.Batch}
	report.Counts = sum.ByState
	if report.Stop != nil {
		report.State = batch.NothingDone
	}
	ended := slices.DeleteFunc(slices.Clone(members), func(m *intent.Intent) bool { return !m.State.Final() })
	members = slices.Concat(ended, slices.DeleteFunc(members, func(m *intent.Intent) bool { return m.State.Final() }))
	for bytes := 0; len(report.Members) < min(listed, len(members)) && bytes <= memory.MaxPage; {
		next := members[len(report.Members)]
		report.Members = append(report.Members, *next)
		bytes += next.Size()
	}
	return report, sum, s.Undos.MarkAll(ctx, report.Members)
}

// begin checks and admits the request.
func (p *proposal) begin(ctx context.Context, caller authority.Actor) (done func(), err error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if _, err := p.Authority.Identify(ctx, caller); err != nil {
		return nil, err
	}
	leave, err := p.Requests.AdmitWithoutPlace(caller)
	if err != nil {
		return nil, err
	}
	room, err := p.drafting.TakeWithin(ctx, memory.Patience, p.Authority.ShareOf(caller.ID), memberCost*len(p.Proposals))
	done = func() {
		room.Release()
		leave()
	}
	if err == nil {
		err = p.readProposals(caller)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}

func (r *Request) check() error {
	switch n := len(r.Proposals); {
	case n == 0:
		return refusal.InvalidField("proposals", "a batch needs at least one")
	case n > batch.MaxSize:
		return refusal.InvalidField("proposals", "it has %d, and a batch holds at most %d; split it", n, batch.MaxSize)
	case r.OnFailure == receipts.OnFailureUndo && r.Order != receipts.OrderSequence:
		return refusal.InvalidField("on_failure", "only a sequence can be undone; set order to ORDER_SEQUENCE")
	}
	return errors.Join(refusal.CheckName("idempotency_key", r.IdempotencyKey), refusal.CheckNote("note", r.Note))
}

// readProposals gives each proposal its key, and checks what can be told without a bundle.
func (p *proposal) readProposals(caller authority.Actor) (err error) {
	p.caller, p.roots = p.Authority.KeyHolders(caller)
	firstWith := map[string]int{}
	for i := range p.Proposals {
		member := &p.Proposals[i]
		if member.IdempotencyKey == "" {
			member.IdempotencyKey = fmt.Sprintf("member:%s:%d", ids.Hash(p.IdempotencyKey), i)
		}
		if first, repeated := firstWith[member.IdempotencyKey]; repeated {
			return kernel.AtMember(i, refusal.InvalidField("idempotency_key", "proposals[%d] has the same one, and each member needs its own", first))
		}
		firstWith[member.IdempotencyKey] = i
	}
	p.drafts, err = p.Members.Drafts(p.caller, p.Proposals, p.execute)
	if err != nil {
		return err
	}
	parts := []string{p.Order, p.OnFailure}
	for i, member := range p.Proposals {
		parts = append(parts, member.IdempotencyKey, p.drafts.Asked(i))
	}
	p.asked = ids.Hash(parts...)
	return nil
}

func (p *proposal) store(ctx context.Context) (b batch.Batch, repeated bool, err error) {
	for tries := range maxDecisions {
		b, repeated, err = p.findEarlier(ctx)
		if err != nil || repeated {
			return b, repeated, err
		}
		c, members, version, err := p.decide(ctx)
		if err == nil && c.Batch.State == batch.AwaitingApproval {
			err = p.Members.CheckAwaiting(ctx, authority.Root(p.caller.ID))
		}
		if err == nil && tries == 0 {
			err = p.Requests.ChargeMembers(p.caller, len(members))
		}
		if refusal.Of(err) != nil {
			// A call that this one repeats may have got through meanwhile, and the caller must then get its batch.
			if b, repeated, _ := p.findEarlier(ctx); repeated {
				return b, true, nil
			}
		}
		if err != nil {
			return b, false, err
		}
		b, err = p.Ledger.CreateBatch(ctx, c, members, version)
		if _, conflict := errors.AsType[*ledger.Conflict](err); !conflict {
			return b, false, err
		}
		if err := p.Authority.Sync(ctx); err != nil {
			return b, false, err
		}
	}
	return b, false, errContended
}

// findEarlier looks for the batch that the key has made. If there is none, no member's key may have been used.
func (p *proposal) findEarlier(ctx context.Context) (b batch.Batch, found bool, err error) {
	// The members are looked for first. If they are this very batch's, it is then sure to be there too.
	used, err := p.usedKeys(ctx)
	if err != nil {
		return b, false, err
	}
	for _, root := range p.roots {
		b, err = p.read(ctx, ids.Batch(p.Ledger.Installation(), authority.Root(root), p.IdempotencyKey))
		if !errors.Is(err, ledger.ErrNotFound) {
			if err == nil {
				err = p.checkRepeat(ctx, &b)
			}
			return b, err == nil, err
		}
	}
	if len(used) > 0 {
		return b, false, p.refuseUsedKeys(ctx, used)
	}
	return b, false, nil
}

func (p *proposal) checkRepeat(ctx context.Context, b *batch.Batch) error {
	_, err := p.Open(ctx, p.caller, b.ID)
	switch refused := refusal.Of(err); {
	case refused != nil && refused.Code == refusal.BatchNotFound:
		return refusal.New(refusal.Exists, refusal.KeyReused, "another sub-agent of %s has used this idempotency key; choose another", authority.Root(p.caller.ID))
	case err != nil:
		return err
	case b.Asked == "":
		return refusal.New(refusal.Exists, refusal.KeyReused, "this idempotency key made batch %s, which is %s and has been erased", b.ID, b.State)
	case b.Asked != p.asked:
		return refusal.New(refusal.Exists, refusal.KeyReused, "this idempotency key made batch %s, which is %s and has other members, or another order "+
			"or on_failure; use a new key for a new job", b.ID, b.State)
	}
	return nil
}

// usedKey is a proposal whose key has made an intent.
type usedKey struct {
	index  int
	intent string
}

func (p *proposal) usedKeys(ctx context.Context) (used []usedKey, err error) {
	indexOf := map[string]int{}
	var all []string
	for i, member := range p.Proposals {
		for _, root := range p.roots {
			id := ids.Intent(p.Ledger.Installation(), authority.Root(root), member.IdempotencyKey)
			indexOf[id] = i
			all = append(all, id)
		}
	}
	existing, err := p.Ledger.Existing(ctx, all)
	for _, id := range existing {
		used = append(used, usedKey{indexOf[id], id})
	}
	slices.SortFunc(used, func(a, b usedKey) int { return a.index - b.index })
	return used, err
}

func (p *proposal) refuseUsedKeys(ctx context.Context, used []usedKey) error {
	const maxNamed = 20
	first, err := p.Ledger.Intent(ctx, used[0].intent)
	if err != nil {
		return err
	}
	var others []string
	for _, u := range used[1:min(len(used), maxNamed)] {
		others = append(others, fmt.Sprintf("proposals[%d] (%s)", u.index, u.intent))
	}
	message := "idempotency_key: it has made intent " + first.ID + " outside this batch"
	if first.Recovered {
		message = "idempotency_key: it made intent " + first.ID + ", which a restore forgot and the target's records brought back, so this job has run before"
	}
	if others != nil {
		message += fmt.Sprintf("; the keys of %d more have been used too: %s", len(used)-1, strings.Join(others, ", "))
	}
	refused := refusal.New(refusal.Exists, refusal.KeyReused, "%s; nothing was started, so send what is still to be done as a new batch", message)
	return kernel.AtMember(used[0].index, refused.At("idempotency_key"))
}

// decide makes the changes that would create the batch and its members.
func (p *proposal) decide(ctx context.Context) (c *batch.Change, members []*intent.Change, authorityVersion int64, err error) {
	for range maxDecisions {
		b, err := p.enlist(ctx)
		if err != nil {
			return nil, nil, 0, err
		}
		members, authorityVersion, err = p.drafts.Decide(ctx, b.Sequence() || p.rehearsal)
		if err != nil {
			return nil, nil, 0, err
		}
		if members != nil {
			return batch.Propose(b, intentsOf(members)), members, authorityVersion, nil
		}
	}
	return nil, nil, 0, errContended
}

func (p *proposal) enlist(ctx context.Context) (batch.Batch, error) {
	data, _ := json.Marshal(note{p.Note}) // a string
	b := batch.Batch{
		ID: ids.Batch(p.Ledger.Installation(), authority.Root(p.caller.ID), p.IdempotencyKey), ProposedAt: p.Ledger.Now(), Content: ledger.NewDetail(data),
		BatchTerms: receipts.BatchTerms{Order: p.Order, OnFailure: p.OnFailure}, Asked: p.asked, Proposer: p.caller,
	}
	if p.execute {
		b.Executor = &p.caller
	}
	if err := p.drafts.Derive(ctx); err != nil {
		return b, err
	}
	err := batch.Enlist(&b, p.drafts.Members)
	if repeat, is := errors.AsType[*batch.RepeatError](err); is {
		return b, kernel.AtMember(repeat.Index, refusal.InvalidField("params", "%v", repeat))
	} else if err != nil {
		return b, refusal.InvalidField("proposals", "%v; split the batch", err)
	}
	if b.OnFailure == receipts.OnFailureUndo {
		return b, p.drafts.CheckUndos(ctx)
	}
	return b, nil
}

func intentsOf(changes []*intent.Change) []*intent.Intent {
	intents := make([]*intent.Intent, len(changes))
	for i, c := range changes {
		intents[i] = &c.Intent
	}
	return intents
}

// Note is the proposer's own words. It is empty once erased, or if it is not what the first receipt names.
func Note(b *batch.Batch) string {
	var detail struct{ Data note }
	if receipts.Hash(b.Content) != b.ContentHash || json.Unmarshal(b.Content, &detail) != nil {
		return ""
	}
	return detail.Data.Note
}
