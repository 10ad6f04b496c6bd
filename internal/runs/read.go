package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// maxCitations is how many of the intents that cite a run GetRun lists, and how many are read at a time.
const maxCitations = 1000

// Read calls look with a run and the intents that cite it, for a participant, for whoever may approve
// or inspect one of those intents, and for whoever may inspect all of its team.
func (s *Service) Read(ctx context.Context, caller authority.Actor, id string, look func(h *exchange.Held, intents []string)) error {
	return s.inRun(ctx, caller, id, func(who access.Caller) error {
		citations, err := s.runs.Citations(ctx, id, "", maxCitations)
		if err != nil {
			return err
		}
		var intents []string
		for _, c := range citations {
			intents = append(intents, c.Intent)
		}
		var takesPart bool
		var team string
		err = s.exchange.Read(ctx, who.ID, id, func(h *exchange.Held) error {
			takesPart = h.Plan.TakesPart(who.ID)
			team = s.authority.Bundle().TeamOf(h.Topology)
			look(h, intents)
			return nil
		})
		if err != nil || takesPart || who.InspectsTeam(team) {
			return err
		}
		return s.reviews(ctx, who, id, "")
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
func (s *Service) Artefact(ctx context.Context, caller authority.Actor, handle string) (a Artefact, err error) {
	if handle == "" {
		return a, refusal.InvalidField("handle", "it is required")
	}
	id := run.ID(handle)
	err = s.inRun(ctx, caller, id, func(who access.Caller) error {
		var reader bool
		err := s.exchange.Read(ctx, who.ID, id, func(h *exchange.Held) (err error) {
			a, err = artefactOf(h, handle)
			reader = h.MayRead(who.ID, handle)
			return err
		})
		if err == nil && !reader {
			err = s.reviews(ctx, who, id, handle)
		}
		if err == nil && a.Message != nil && a.Body != "" {
			a.Content, err = s.runs.Body(ctx, id, a.Body)
		}
		return err
	})
	if refused, ok := errors.AsType[*refusal.Error](err); ok && (refused.Code == refusal.RunNotFound || refused.Field == "run") {
		return Artefact{}, refusal.New(refusal.NotFound, refusal.ArtefactNotFound, "there is no artefact %.80q that %s may read", handle, caller.ID)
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

// reviews returns nil if the caller may approve or inspect an intent that cites the run and, unless the handle
// is empty, whose evidence is built on that. Otherwise it returns ErrNotFound.
func (s *Service) reviews(ctx context.Context, who access.Caller, id, handle string) error {
	for after := ""; ; {
		citations, err := s.runs.Citations(ctx, id, after, maxCitations)
		if err != nil || len(citations) == 0 {
			return cmp.Or(err, ledger.ErrNotFound)
		}
		intents, err := s.citing(ctx, id, citations, handle)
		if err != nil {
			return err
		}
		for _, in := range intents {
			if who.May(authority.Approve, in.Request) || who.May(authority.Inspect, in.Request) {
				return nil
			}
		}
		after = citations[len(citations)-1].Intent
	}
}

func (s *Service) citing(ctx context.Context, id string, citations []ledger.Citation, handle string) ([]intent.Intent, error) {
	versions := map[string]int64{}
	err := s.exchange.Read(ctx, "", id, func(h *exchange.Held) error {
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
	return s.ledger.Newer(ctx, versions)
}
