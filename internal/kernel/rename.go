package kernel

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/ledger"
)

// A principal is renamed by making its old id an alias. Nothing that was stored is rewritten, so what
// is new goes under the canonical id, and whatever looks for a principal looks under all its ids.

func (k *Kernel) renamed(a authority.Actor) authority.Actor {
	return ask(k, func(g *authority.Graph, _ time.Time) authority.Actor { return g.CanonicalActor(a) })
}

// isCalled reports whether a stored id is p's.
func (k *Kernel) isCalled(p authority.Principal, id string) bool {
	return k.renamed(authority.Actor{ID: id}).ID == p.ID
}

// FormerIDs lists the other ids under which something may have been stored for p.
func (k *Kernel) FormerIDs(p authority.Principal) []string { return k.idsOf(p.ID)[p.ID][1:] }

// idsOf gives the ids of each principal that a filter names.
func (k *Kernel) idsOf(names ...string) ledger.IDs {
	return ask(k, func(g *authority.Graph, _ time.Time) ledger.IDs {
		ids := ledger.IDs{}
		for _, name := range names {
			ids[name] = g.IDs(name)
		}
		return ids
	})
}

// placeKey gives a draft the id that its key has under the present authority, and adopts the intent
// that the key made under another of the proposer's ids, if there is one.
//
// No such intent can appear after the look. Replicas with the same bundle choose the same id, and the
// ledger refuses a proposal that was decided under an older bundle than the active one.
func (t *turn) placeKey(ctx context.Context, d *draft, caller authority.Actor, key string) error {
	roots := ask(t.k, func(g *authority.Graph, _ time.Time) []string {
		d.proposer = g.CanonicalActor(caller)
		return g.KeyHolders(cmp.Or(caller.Alias, caller.ID))
	})
	d.id = t.k.intentID(d.proposer.ID, key)
	if len(roots) == 1 {
		return nil
	}
	anyVersion := map[string]int64{}
	for _, root := range roots {
		anyVersion[t.k.intentID(root, key)] = 0
	}
	found, err := t.k.ledger.Newer(ctx, anyVersion)
	if err != nil || len(found) == 0 {
		return err
	}
	// Two principals that became one may each have used the key.
	slices.SortFunc(found, func(a, b intent.Intent) int { return a.ProposedAt.Compare(b.ProposedAt) })
	same := slices.IndexFunc(found, func(in intent.Intent) bool {
		stored, err := pin.Open(in.Content, in.Digest)
		return err == nil && stored.AsksSame(d.asked)
	})
	return t.adopt(ctx, found[max(same, 0)])
}

// activationTerms records the ids that are retired under a new bundle, and is nil if there are none.
func (a *amender) activationTerms(b *bundle.Bundle) json.RawMessage {
	retired := a.graph.RetiredUnder(a.graph.WithBundle(b.Declared()))
	if len(retired) == 0 {
		return nil
	}
	terms, _ := json.Marshal(authority.Activation{Retired: retired}) // strings always encode
	return terms
}

// oncePerPrincipal shows a budget's meters for the ids of one principal as one row. Each of them is
// charged, so the fullest is the one that binds.
func oncePerPrincipal[Row any](g *authority.Graph, rows []Row, useOf func(*Row) *BudgetUse) []Row {
	type share struct {
		grant, principal string
		budget           authority.Budget
	}
	places := map[share]int{}
	var shown []Row
	for _, row := range rows {
		use := useOf(&row)
		if use.Budget.Each != authority.EachPrincipal {
			shown = append(shown, row)
			continue
		}
		use.Subject = g.Canonical(use.Subject)
		this := share{grant: use.Grant, principal: use.Subject, budget: use.Budget}
		place, seen := places[this]
		switch {
		case !seen:
			places[this] = len(shown)
			shown = append(shown, row)
		case use.Left < useOf(&shown[place]).Left:
			shown[place] = row
		}
	}
	return shown
}
