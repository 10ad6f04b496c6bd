package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// job is a batch with its members. Its ID is its name.
type job struct {
	batch.Batch
	written []bundle.Member
	members []*held
	// undos holds, by index, the intents that it has proposed to undo members.
	undos map[int]*held
}

func (w *world) job(name string) *job {
	if i := slices.IndexFunc(w.jobs, func(j *job) bool { return j.ID == name }); i >= 0 {
		return w.jobs[i]
	}
	return nil
}

func (j *job) turnOf(member *intent.Intent) intent.Turn {
	switch {
	case j.State == "":
		return intent.TurnNotAsked
	case j.Admits(member.Batch.Index):
		return intent.TurnCome
	}
	return intent.TurnNotCome
}

func (j *job) outcome() outcome {
	var sum batch.Sum
	o := outcome{Intent: intent.Intent{State: intent.State(j.State)}}
	for _, m := range j.members {
		sum.Add(&m.Intent, nil)
		o.members = append(o.members, m.State)
	}
	o.Reasons = j.Reasons
	o.Quorum = sum.Needs.Quorum
	return o
}

func (w *world) proposeBatch(ctx context.Context, step bundle.Step) error {
	j := &job{written: step.Members, undos: map[int]*held{}, Batch: batch.Batch{
		ID: step.Batch, ProposedAt: w.now, BatchTerms: receipts.BatchTerms{Order: step.Order, OnFailure: step.OnFailure},
		Proposer: authority.Actor{ID: step.As}, Executor: &authority.Actor{ID: step.As},
	}}
	var drafts []batch.Draft
	for i, m := range step.Members {
		h, err := w.draftMember(ctx, j, m, i == len(step.Members)-1)
		if err != nil {
			return atMember(i, err)
		}
		j.members = append(j.members, h)
		drafts = append(drafts, batch.Draft{Intent: &h.Intent, Team: w.bundle.TeamOf(h.Action), Requires: h.instance.RequiredKeys(ctx)})
	}
	if err := batch.Enlist(&j.Batch, drafts); err != nil {
		return refuse(invalidRequest, err.Error())
	}
	var members []*intent.Intent
	for i, c := range w.decideMembers(ctx, j) {
		j.members[i].Intent = c.Intent
		w.remember(j.members[i], step.Members[i].Name)
		members = append(members, &c.Intent)
	}
	j.Batch = batch.Propose(j.Batch, members).Batch
	w.jobs = append(w.jobs, j)
	return nil
}

// invalidRequest is the server's code for a batch that it cannot take.
const invalidRequest authority.Code = "INVALID_REQUEST"

func atMember(index int, err error) error {
	if refused, is := errors.AsType[*intent.Refusal](err); is {
		return refuse(refused.Code, fmt.Sprintf("member %d: %s", index+1, refused.Message))
	}
	return fmt.Errorf("member %d: %w", index+1, err)
}

func (w *world) draftMember(ctx context.Context, j *job, m bundle.Member, last bool) (*held, error) {
	h, err := w.draft(ctx, w.bundle.Actions[m.Action], bundle.Step{
		Execute: m.Action, As: j.Proposer.ID, Name: m.Name, Params: m.Params, Purpose: m.Purpose, Evidence: m.Evidence, Incomplete: m.Incomplete,
		Reply: m.Reply, Result: m.Result,
	})
	if err != nil {
		return nil, err
	}
	h.job = j
	if last || j.OnFailure != receipts.OnFailureUndo {
		return h, nil
	}
	if why := h.instance.CannotBeUndone(ctx, &h.Intent, w.bundle.Actions[h.action.Undo], rights{w, w.bundle.Principals[j.Proposer.ID]}); why != nil {
		return nil, refuse(why.Code, why.Message)
	}
	return h, nil
}

type rights struct {
	*world
	of authority.Principal
}

func (r rights) May(right authority.Right, request authority.Request) bool {
	return r.graph.May(r.of, right, request, r.now)
}

func (r rights) MayOnSomeResource(right authority.Right, action string) bool {
	return r.graph.MayOnSomeResource(r.of, right, action, r.now)
}

func (w *world) decideMembers(ctx context.Context, j *job) (changes []*intent.Change) {
	usage := authority.Usage{}
	for meter, buckets := range w.usage {
		usage[meter] = slices.Clone(buckets)
	}
	decide := func(i int) (*intent.Change, error) {
		h := j.members[i]
		c := intent.Propose(h.Intent, h.action.Rules)
		c.Decide(w.ask(ctx, h, &c.Intent, usage))
		return c, nil
	}
	for i := range j.members {
		c, _ := decide(i)
		changes = append(changes, c)
	}
	_ = batch.Reckon(changes, usage, j.Sequence(), decide) // decide gives no error
	return changes
}

// requestOfBatch does what a principal asks of an earlier batch.
func (w *world) requestOfBatch(ctx context.Context, j *job, step bundle.Step) error {
	p := w.bundle.Principals[step.As]
	switch {
	case step.Get != "":
		return nil
	case !slices.ContainsFunc(j.members, func(m *held) bool { return w.graph.MaySee(p, m.Parties, m.Request, w.now) }):
		return refuse("BATCH_NOT_FOUND", fmt.Sprintf("there is no batch %s that %s may see", j.ID, p.ID))
	case step.Cancel == "":
		return w.judgeMembers(ctx, j, step)
	case !slices.Contains(j.Parties, p.ID):
		return refuse(authority.NoGrant, "only a batch's proposer, its executor, and those they act for may cancel it")
	}
	c := batch.Begin(j.Batch, w.now)
	err := c.Cancel(authority.Actor{ID: p.ID}, "")
	j.Batch = c.Batch
	return err
}

// judgeMembers approves or rejects each member that it can. It is refused only if there is none.
func (w *world) judgeMembers(ctx context.Context, j *job, step bundle.Step) error {
	for _, name := range step.Except {
		m := w.named[name]
		if m == nil || m.job != j {
			return fmt.Errorf("%s is no member of %s", name, j.ID)
		}
		if err := w.request(ctx, m, bundle.Step{Reject: name, As: step.As}); err != nil {
			return err
		}
	}
	var first error
	reached := step.Except != nil
	for _, m := range j.members {
		if m.State != intent.AwaitingApproval {
			continue
		}
		err := w.request(ctx, m, step)
		if _, refused := errors.AsType[*intent.Refusal](err); err != nil && !refused {
			return err
		}
		first = cmp.Or(first, err)
		reached = reached || err == nil
	}
	if reached {
		return nil
	}
	return cmp.Or(first, refuse(intent.WrongState, fmt.Sprintf("the batch is %s, and none of its members awaits approval", j.State)))
}
