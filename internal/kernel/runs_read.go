package kernel

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// maxCitations is how many of the intents that cite a run GetRun lists, and how many are read at a time.
const maxCitations = 1000

// ReadRun calls look with a run and the intents that cite it, for a participant, for whoever may approve
// or inspect one of those intents, and for whoever may inspect everything.
func (k *Kernel) ReadRun(ctx context.Context, caller authority.Actor, id string, look func(h *exchange.Held, intents []string)) error {
	return k.inRun(ctx, caller, id, func(p authority.Principal) error {
		citations, err := k.runs.Citations(ctx, id, "", maxCitations)
		if err != nil {
			return err
		}
		var intents []string
		for _, c := range citations {
			intents = append(intents, c.Intent)
		}
		var takesPart bool
		err = k.exchange.Read(ctx, p.ID, id, func(h *exchange.Held) error {
			takesPart = h.Plan.TakesPart(p.ID)
			look(h, intents)
			return nil
		})
		if err != nil || takesPart || k.inspectsAll(p) {
			return err
		}
		return k.reviews(ctx, p, id, "")
	})
}

// Artefact is a message with its body, or a Gather.
type Artefact struct {
	// Message is nil for a Gather.
	*run.Message
	Content    []byte
	By         string
	Inputs     []string
	Superseded bool
}

// Artefact reads what a handle names, for the ends of its edges and for whoever may approve or
// inspect an intent whose evidence is built on it.
func (k *Kernel) Artefact(ctx context.Context, caller authority.Actor, handle string) (a Artefact, err error) {
	if handle == "" {
		return a, InvalidField("handle", "it is required")
	}
	id := run.ID(handle)
	err = k.inRun(ctx, caller, id, func(p authority.Principal) error {
		var reader bool
		err := k.exchange.Read(ctx, p.ID, id, func(h *exchange.Held) (err error) {
			a, err = artefactOf(h, handle)
			reader = h.MayRead(p.ID, handle)
			return err
		})
		if err == nil && !reader {
			err = k.reviews(ctx, p, id, handle)
		}
		if err == nil && a.Message != nil && a.Body != "" {
			a.Content, err = k.runs.Body(ctx, id, a.Body)
		}
		return err
	})
	if refusal, ok := errors.AsType[*Error](err); ok && (refusal.Code == RunNotFound || refusal.Field == "run") {
		return Artefact{}, fail(NotFound, ArtefactNotFound, "there is no artefact %.80q that %s may read", handle, caller.ID)
	}
	return a, err
}

func artefactOf(h *exchange.Held, handle string) (Artefact, error) {
	position, ok := h.Origin(handle)
	if !ok {
		return Artefact{}, ledger.ErrNotFound
	}
	a := Artefact{Message: h.Message(handle), By: h.Events()[position].By, Superseded: h.Superseded(handle)}
	if a.Message != nil {
		position, ok = h.Origin(a.Basis)
	}
	if g := h.Events()[position].Gathered; ok {
		a.Inputs = slices.Concat(g.Inputs, g.Revisions)
	}
	return a, nil
}

// reviews returns nil if p may approve or inspect an intent that cites the run and, unless the handle
// is empty, whose evidence is built on that. Otherwise it returns ErrNotFound.
func (k *Kernel) reviews(ctx context.Context, p authority.Principal, id, handle string) error {
	for after := ""; ; {
		citations, err := k.runs.Citations(ctx, id, after, maxCitations)
		if err != nil || len(citations) == 0 {
			return cmp.Or(err, ledger.ErrNotFound)
		}
		intents, err := k.citing(ctx, id, citations, handle)
		if err != nil {
			return err
		}
		for _, in := range intents {
			if k.may(p, authority.Approve, &in) || k.may(p, authority.Inspect, &in) {
				return nil
			}
		}
		after = citations[len(citations)-1].Intent
	}
}

func (k *Kernel) citing(ctx context.Context, id string, citations []ledger.Citation, handle string) ([]intent.Intent, error) {
	versions := map[string]int64{}
	err := k.exchange.Read(ctx, "", id, func(h *exchange.Held) error {
		for _, c := range citations {
			if handle == "" || slices.Contains(h.Ancestry(c.Handles...), handle) {
				versions[c.Intent] = 0
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return k.ledger.Newer(ctx, versions)
}
