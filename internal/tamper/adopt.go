package tamper

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// Adopted is what an adoption came to.
type Adopted struct {
	// Already says that the database required MACs before.
	Already       bool
	Intents, Runs int64
	// Findings are where the tables disagree with the log. Such rows get no MAC.
	Findings []Finding
}

// ErrFindings says that nothing was adopted, because the tables disagree with the log.
var ErrFindings = errors.New("the tables disagree with the log")

// ErrAdoptedBefore keeps an intruder from having forged rows adopted, by passing them off as release 1's.
var ErrAdoptedBefore = errors.New("the log says that this database was adopted before, and its table installation says that it was not, " +
	"so somebody has altered it; restore it from a backup")

type adoption struct {
	Adopted
	rows hash.Hash
}

// Adopt gives a MAC to each row from release 1 that its receipts bear out, and has MACs required from then
// on. Replicas of this release may go on working meanwhile, and those of release 1 can write no more.
func (s *Service) Adopt(ctx context.Context, despiteFindings bool) (Adopted, error) {
	if s.Ledger.RequiresMACs() {
		return Adopted{Already: true}, nil
	}
	if err := s.Ledger.CloseToRelease1(ctx); err != nil {
		return Adopted{}, err
	}
	if _, err := s.Receipts.Seal(ctx); err != nil {
		return Adopted{}, err
	}
	if err := s.checkNeverAdopted(ctx); err != nil {
		return Adopted{}, err
	}
	search := newSearch(s.Ledger, s.Authority.Bundles)
	a := &adoption{rows: sha256.New()}
	search.adoption = a
	// The receipts of release 1 do not say what they charged, so the meters are taken as they are.
	search.progress = newProgress()
	if err := errors.Join(search.inspect(ctx, "meters", search.rebase), search.wholeLap(ctx)); err != nil {
		return Adopted{}, err
	}
	a.Findings = distinct(search.found)
	if a.Findings != nil && !despiteFindings {
		return a.Adopted, ErrFindings
	}
	return a.Adopted, s.require(ctx, search)
}

func (s *Service) checkNeverAdopted(ctx context.Context) error {
	standing, err := s.Ledger.Standing(ctx)
	if err != nil {
		return err
	}
	return s.Ledger.AuthorityChain(ctx, ledger.Tip{}, standing.End, func(page []ledger.Amended) error {
		if slices.ContainsFunc(page, func(a ledger.Amended) bool { return a.Outcome == chronicle.Adopted }) {
			return ErrAdoptedBefore
		}
		return nil
	})
}

func (s *Service) require(ctx context.Context, search *search) error {
	a := search.adoption
	err := s.Ledger.Inspect(ctx, func(i *ledger.Inspection) (err error) {
		search.stored, err = i.SearchState(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if err := search.save(ctx); err != nil {
		return err
	}
	return s.Authority.Amend(ctx, nil, func(amendment *access.Amendment) error {
		amendment.Rekey = rowmac.Keys.Requiring
		terms := chronicle.Adoption{Intents: a.Intents, Runs: a.Runs, Rows: hex.EncodeToString(a.rows.Sum(nil)), Findings: len(a.Findings)}
		return access.RecordTerms(amendment, chronicle.Adopted, "", "", terms)
	})
}

// adopt vouches for the rows whose chains begin among some entries.
func (s *search) adopt(ctx context.Context, i *ledger.Inspection, entries []sealed, o owners) error {
	var begun []string
	var runs []*ledger.InspectedRun
	for n := range entries {
		switch e := &entries[n]; {
		case e.Seq > 0:
		case o.intents[e.Chain] != nil:
			begun = append(begun, e.Chain)
		case o.runs[e.Chain] != nil:
			runs = append(runs, o.runs[e.Chain])
		}
	}
	chains, err := i.Chains(ctx, begun)
	if err != nil {
		return err
	}
	var intents []*ledger.InspectedIntent
	for _, id := range begun {
		in := o.intents[id]
		switch what := contradiction(&in.Intent, chains[id]); {
		case what != "":
			s.note(findingf("intents", id, "its receipts tell of another %s", what))
		case !in.Vouched && slices.ContainsFunc(chains[id], afterRelease1):
			s.note(findingf("intents", id, "a later release wrote it, which gave it a MAC, and that is gone or wrong"))
		default:
			intents = append(intents, in)
		}
	}
	digests, err := s.ledger.Vouch(ctx, intents, runs)
	for _, digest := range digests {
		s.adoption.rows.Write(digest[:])
	}
	s.adoption.Intents += int64(len(intents))
	s.adoption.Runs += int64(len(runs))
	return err
}

// afterRelease1 reports whether a receipt has something that release 1 did not record.
func afterRelease1(body []byte) bool {
	r, _ := receipts.Parse(body) // the walk reports one that cannot be read
	return r.Credential != "" || r.Arithmetic != "" || r.Takes != nil || r.Returns != nil
}

// contradiction names something in an intent's row that its receipts do not bear out, if there is such a thing.
func contradiction(in *intent.Intent, bodies [][]byte) string {
	var first receipts.Receipt
	var state intent.State
	var approvers []string
	attempts := 0
	for n, body := range bodies {
		r, _ := receipts.Parse(body) // the walk reports one that cannot be read
		if n == 0 {
			first = r
		}
		if r.State != "" {
			state = intent.State(r.State)
		}
		if r.Outcome == "approved" {
			approvers = append(approvers, r.Actor)
		}
		if r.Kind == receipts.KindAttempt {
			attempts++
		}
	}
	switch {
	case in.State != state:
		return "state"
	case in.Digest != first.Detail || in.Action != first.Action || in.Purpose != first.Purpose || !slices.Equal(in.Resources, first.Resources):
		return "request"
	case in.Unit != first.Unit || !authority.SameAmount(in.Amount, first.Amount):
		return "amount"
	case first.Outcome == "proposed" && (in.Proposer.ID != first.Actor || !slices.Contains(in.Parties, first.Actor)):
		return "proposer"
	case slices.ContainsFunc(in.Approvers(), func(a authority.Actor) bool { return !slices.Contains(approvers, a.ID) }):
		return "approver"
	case len(in.Attempts) < attempts:
		return "number of attempts"
	}
	return ""
}
