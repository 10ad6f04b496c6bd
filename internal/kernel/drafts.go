package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
)

const (
	// maxPinnedBytes bounds what a batch's members pin together: their params, facts and calls.
	maxPinnedBytes = 32 * memory.MiB
	// draftsAtOnce overlaps the reading of facts, and leaves room for others to evaluate.
	draftsAtOnce = 8
)

// Drafts are the proposals of one batch on their way to becoming intents. A policy sees the batch's totals,
// so all are derived before any is decided.
type Drafts struct {
	k      *Kernel
	caller authority.Actor
	drafts []*draft
	// derived has a turn for each draft, under the bundle with this digest.
	derived []turn
	bundle  string
	// Members is set by Derive. The caller gives them their places before Decide.
	Members []batch.Draft
}

// Drafts reads proposals, each of which has its key. A refusal names the first that is wrong.
func (m Members) Drafts(caller authority.Actor, proposals []Proposal, execute bool) (*Drafts, error) {
	d := &Drafts{k: m.Kernel, caller: m.Kernel.Authority.CanonicalActor(caller)}
	for i, p := range proposals {
		one, err := m.Kernel.newDraft(d.caller, p, execute)
		if err != nil {
			return nil, AtMember(i, err)
		}
		d.drafts = append(d.drafts, one)
	}
	return d, nil
}

// AtMember makes a refusal name the proposal that it is about.
func AtMember(index int, err error) error {
	refused := refusal.Of(err)
	if refused == nil {
		return err
	}
	named := *refused
	named.Field = fmt.Sprintf("proposals[%d]", index)
	separator := ": "
	if refused.Field != "" && strings.HasPrefix(refused.Message, refused.Field) {
		separator = "."
	}
	named.Message = named.Field + separator + refused.Message
	if refused.Field != "" {
		named.Field += "." + refused.Field
	}
	return &named
}

// Asked is a hash of what one proposal asks for. As for a repeated intent, the note is left out.
func (d *Drafts) Asked(index int) string { return d.drafts[index].asked.Asked() }

// Derive works out what each proposal amounts to, unless it has done so under the active bundle.
func (d *Drafts) Derive(ctx context.Context) error {
	active := d.k.Authority.Active()
	if d.bundle == active.Bundle.Digest {
		return nil
	}
	if d.k.Authority.Restoring() {
		return errRestoring
	}
	proposer, err := d.k.Authority.Caller(d.caller)
	if err != nil {
		return err
	}
	d.derived = make([]turn, len(d.drafts))
	d.Members = make([]batch.Draft, len(d.drafts))
	var pinned atomic.Int64
	err = d.each(ctx, func(ctx context.Context, i int) error {
		t := &d.derived[i]
		*t = turn{k: d.k, active: active, synced: true}
		if err := t.derive(ctx, d.drafts[i], proposer); err != nil {
			return err
		}
		d.Members[i] = t.asMember(ctx, proposer)
		// Parsed params are large, and Decide makes them again.
		t.instance = nil
		encoded, err := t.content.Encode()
		if pinned.Add(int64(len(encoded))) > maxPinnedBytes {
			return refusal.InvalidField("params", "with this one, the batch's params, facts and calls pass %d MiB; split the batch", maxPinnedBytes/memory.MiB)
		}
		return err
	})
	if err == nil {
		d.bundle = active.Bundle.Digest
	}
	return err
}

func (t *turn) asMember(ctx context.Context, proposer access.Caller) batch.Draft {
	member := batch.Draft{Intent: &t.in, Team: t.active.Bundle.TeamOf(t.in.Action), Requires: t.instance.RequiredKeys(ctx)}
	bare := t.in.Request
	bare.Amount = nil
	bare.Unit = ""
	member.Hidden = t.def.HasFacts() && !proposer.May(authority.Propose, bare)
	return member
}

// Decide makes each member's first decision, and says under which version of authority. mayDeny is that of
// [batch.Reckon]. The changes are nil if authority has changed so that the drafts must be derived again.
func (d *Drafts) Decide(ctx context.Context, mayDeny bool) (changes []*intent.Change, authorityVersion int64, err error) {
	active := d.k.Authority.Active()
	proposer, err := d.k.Authority.Caller(d.caller)
	if err != nil || active.Bundle.Digest != d.bundle {
		return nil, 0, err
	}
	holders, usage, err := d.holdings(ctx)
	if err != nil {
		return nil, 0, err
	}
	decide := func(ctx context.Context, i int) (*intent.Change, error) {
		t := d.derived[i] // a copy, since a decision may be made again
		t.active = active
		t.usage = usage
		for _, key := range t.in.BusinessKeys {
			t.holder = cmp.Or(t.holder, holders[key])
		}
		if err := t.bindDraft(); err != nil {
			return nil, err
		}
		return t.decideDerived(ctx, d.drafts[i], proposer)
	}
	changes = make([]*intent.Change, len(d.drafts))
	err = d.each(ctx, func(ctx context.Context, i int) (err error) {
		changes[i], err = decide(ctx, i)
		return err
	})
	if err == nil {
		err = promptly(ctx, func(ctx context.Context) error {
			return batch.Reckon(changes, usage, mayDeny, func(i int) (*intent.Change, error) { return decide(ctx, i) })
		})
	}
	if errors.Is(err, errAgain) {
		d.bundle = ""
		return nil, 0, nil
	}
	return changes, active.Version, err
}

func (t *turn) bindDraft() (err error) {
	t.instance, err = t.def.Rebind(t.content.Params, t.in.ID, t.in.ProposedAt)
	if err != nil || t.in.Resources == nil { // no facts were read for one that has no grant
		return err
	}
	return t.instance.SetFacts(t.content.Facts)
}

// holdings reads at once what each member would learn from a conflict: who holds its business keys, and
// how full its budgets are.
func (d *Drafts) holdings(ctx context.Context) (map[string]string, authority.Usage, error) {
	var keys []string
	var charges []authority.Charge
	for i := range d.derived {
		t := &d.derived[i]
		keys = append(keys, t.in.BusinessKeys...)
		charges = append(charges, t.askGraph(&t.in, t.in.ProposedAt).Ruling.Charges...)
	}
	return d.k.Ledger.Holdings(ctx, keys, charges)
}

// CheckUndos refuses the drafts unless the proposer could have every one but the last undone.
func (d *Drafts) CheckUndos(ctx context.Context) error {
	who, err := d.k.Authority.Caller(d.caller)
	if err != nil {
		return err
	}
	return d.each(ctx, func(ctx context.Context, i int) error {
		t := d.derived[i] // a copy, so that its parsed params are not kept
		if err := t.bindDraft(); err != nil || i == len(d.drafts)-1 {
			return err
		}
		why := t.instance.CannotBeUndone(ctx, &t.in, t.active.Bundle.Action(t.def.Undo), who)
		if why != nil && why.Code == action.NoUndo {
			return refusal.New(refusal.Precondition, why.Code, "%s", why.Message)
		}
		return access.Forbid(why)
	})
}

// each works on every draft, a few at once. Of several refusals it gives that of the first draft.
func (d *Drafts) each(ctx context.Context, do func(ctx context.Context, index int) error) error {
	failures := make([]error, len(d.drafts))
	var failed atomic.Bool
	var group errgroup.Group
	group.SetLimit(draftsAtOnce)
	for i := 0; i < len(d.drafts) && !failed.Load() && ctx.Err() == nil; i++ {
		safely.Go(&group, func() error {
			failures[i] = promptly(d.k.forTeamOf(ctx, d.drafts[i]), func(ctx context.Context) error { return do(ctx, i) })
			failed.CompareAndSwap(false, failures[i] != nil)
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return AtMember(i, failures[i])
	}
	return nil
}
