// Package exports hands the log to those who will check it elsewhere. It decides who may take what away,
// and leaves a receipt of it. Package audit writes the file.
package exports

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/witness"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

const (
	maxIntents = 1000
	maxEarlier = 100
)

// Parts are what exports rest on.
type Parts struct {
	Authority *access.Authority
	Requests  *admission.Requests
	Jobs      *background.Jobs
	Receipts  *audit.Log
	Intents   *query.Intents
	Batches   *batches.Service
	Witnesses *witness.Service
}

// Service exports.
type Service struct {
	Parts
	// Those who may inspect everything have places of their own, which agents cannot fill.
	wide, narrow admission.Places
}

// New returns the service.
func New(parts Parts) *Service {
	return &Service{
		Parts:  parts,
		wide:   admission.NewPlaces(6, 0.6, "exports", parts.Authority.ShareOf),
		narrow: admission.NewPlaces(2, 0.5, "exports", parts.Authority.ShareOf),
	}
}

// Request says what to export. The zero Request is the whole log.
type Request struct {
	Intents      []string
	Since, Until time.Time
	// Visible picks the intents that the caller may see.
	Visible bool
	// Team picks the intents, batches and runs that are wholly one team's.
	Team     string
	Withhold []receipts.Part
	// Earlier holds the sizes of checkpoints that the caller has kept.
	Earlier []int64
}

// Chunk is the next piece of an export. Only the first has Withheld and Witnesses.
type Chunk struct {
	audit.Chunk
	Withheld  []receipts.Part
	Witnesses []witness.Answer
}

// Checkpoint gives a cosigned checkpoint to any principal.
func (s *Service) Checkpoint(ctx context.Context, caller authority.Actor) (witness.Cosigned, error) {
	if _, err := s.Authority.Identify(ctx, caller); err != nil {
		return witness.Cosigned{}, err
	}
	if err := s.Requests.Charge(caller); err != nil {
		return witness.Cosigned{}, err
	}
	c, err := s.Witnesses.Checkpoint(ctx)
	return c, query.LogError(err)
}

// Export streams the log, or a part of it.
func (s *Service) Export(ctx context.Context, caller authority.Actor, r Request, send func(Chunk) error) error {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	wide := who.InspectsAll()
	teams, err := wholeTeams(who, r)
	if err != nil {
		return err
	}
	scope, err := s.scope(ctx, who, wide, r, teams)
	if err != nil {
		return err
	}
	leave, err := s.admit(caller, wide)
	if err != nil {
		return err
	}
	defer leave()
	next := Chunk{Withheld: scope.Withheld}
	scope.Record = func(ctx context.Context, terms chronicle.Export) error {
		terms.Team = r.Team
		return s.record(ctx, caller, terms, scope.Intents)
	}
	scope.Sign = func(ctx context.Context) (audit.Signed, error) {
		c, err := s.Witnesses.Checkpoint(ctx)
		next.Witnesses = c.Answers
		return c.Signed, err
	}
	err = s.Receipts.Export(ctx, scope, func(piece audit.Chunk) error {
		if err := s.mayGoOn(caller, wide, teams); err != nil {
			return err
		}
		chunk := next
		chunk.Chunk = piece
		next = Chunk{}
		return send(chunk)
	})
	if errors.Is(err, audit.ErrTooManyIntents) {
		return refusal.InvalidField("since", "that picks more than %d intents; export a shorter period", audit.MaxPicked)
	}
	return query.LogError(err)
}

func (s *Service) admit(caller authority.Actor, wide bool) (leave func(), err error) {
	if err := s.Requests.Charge(caller); err != nil {
		return nil, err
	}
	places := s.narrow
	if wide {
		places = s.wide
	}
	place, err := places.Take(caller, 1)
	if err != nil {
		return nil, err
	}
	return place.Release, nil
}

func (s *Service) mayGoOn(caller authority.Actor, wide bool, teams authority.Teams) error {
	switch who, err := s.Authority.StillSignedIn(caller); {
	case err != nil:
		return err
	case wide && !who.InspectsAll(), !inspectsEach(who, teams):
		return who.Lacks(authority.Inspect)
	case s.Jobs.Draining():
		return refusal.ErrStopping
	}
	return nil
}

// record goes on without a receipt if the authority chain can take none: that is when an export is needed most.
func (s *Service) record(ctx context.Context, caller authority.Actor, terms chronicle.Export, intents []string) error {
	err := s.Authority.Amend(ctx, &caller, func(a *access.Amendment) error {
		return access.RecordTerms(a, chronicle.Exported, "", strings.Join(intents, " "), terms)
	})
	if errors.Is(err, ledger.ErrChainBroken) {
		s.Jobs.Log.Error("an export leaves no receipt", "principal", caller.ID, "error", err)
		return nil
	}
	return err
}

// scope checks a request, and narrows it to what the caller may know.
func (s *Service) scope(ctx context.Context, who access.Caller, wide bool, r Request, teams authority.Teams) (audit.Scope, error) {
	if !wide && r.Intents == nil && !r.Visible && r.Team == "" {
		return audit.Scope{}, refusal.New(refusal.Forbidden, authority.NoGrant, "an export of the log needs the right to inspect every action and resource, "+
			"and no live grant gives that to %s; you can export chosen intents, or all that are visible to you", who.ID)
	}
	if err := r.check(); err != nil {
		return audit.Scope{}, err
	}
	if !wide || r.Team != "" {
		r.Withhold = append(slices.Clip(r.Withhold), receipts.PartAuthority)
	}
	scope := audit.Scope{Intents: distinct(r.Intents), Since: r.Since, Until: r.Until, Withheld: distinct(r.Withhold), Earlier: distinct(r.Earlier)}
	for _, id := range scope.Intents {
		parts, err := s.partsOf(ctx, who, id)
		if err != nil {
			return scope, err
		}
		scope.Also = append(scope.Also, parts...)
		if len(scope.Also) > audit.MaxPicked {
			return scope, refusal.InvalidField("intent_ids", "those batches hold more than %d intents; export fewer", audit.MaxPicked)
		}
	}
	if r.Visible {
		scope.Pick = func(ctx context.Context, intents []string) ([]string, error) {
			return s.Intents.Visible(ctx, who, intents)
		}
	}
	if len(teams) > 0 {
		scope.PickOthers = s.picker(who, teams)
	}
	if r.Team != "" {
		scope.Pick = scope.PickOthers
	}
	return scope, nil
}

// partsOf checks that the caller may see an intent or a batch, and lists the intents that make up a batch.
func (s *Service) partsOf(ctx context.Context, who access.Caller, id string) ([]string, error) {
	if ids.IsBatch(id) {
		return s.Batches.Intents(ctx, who, id)
	}
	_, err := who.Intent(ctx, id)
	return nil, err
}

func (r *Request) check() error {
	switch {
	case len(r.Intents) > maxIntents:
		return refusal.InvalidField("intent_ids", "it may name at most %d intents", maxIntents)
	case len(r.Earlier) > maxEarlier:
		return refusal.InvalidField("earlier_sizes", "it may name at most %d sizes", maxEarlier)
	case slices.ContainsFunc(r.Earlier, func(size int64) bool { return size < 0 }):
		return refusal.InvalidField("earlier_size", "it is negative")
	case !r.Until.IsZero() && !r.Since.Before(r.Until):
		return refusal.InvalidField("until", "it must be after since")
	case r.Intents != nil && (!r.Since.IsZero() || !r.Until.IsZero()):
		return refusal.InvalidField("intent_id", "give an intent or a period, not both")
	case r.Intents != nil && r.Team != "":
		return refusal.InvalidField("team", "give it or intents, not both")
	case r.Intents != nil && r.Visible:
		return refusal.InvalidField("visible", "give it or intents, not both")
	}
	for _, part := range r.Withhold {
		if !slices.Contains(receipts.Parts(), part) {
			return refusal.InvalidField("withhold", "%.40q is not one of %v", part, receipts.Parts())
		}
	}
	return nil
}

func distinct[T ~string | ~int64](list []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(list)))
}
