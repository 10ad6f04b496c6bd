package tamper

import (
	"context"
	"errors"
	"strings"

	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// checkCopies holds the tables that copy the authority chain to that chain. Replicas do not believe
// those tables, but a row in one shows that somebody has tried.
func (s *search) checkCopies(ctx context.Context, i *ledger.Inspection, _ receipts.Checkpoint) error {
	if s.copies == nil {
		s.copies = ledger.NewCopies()
	}
	if err := s.catchUpCopies(ctx, i); err != nil || s.copies == nil {
		return err
	}
	differences, err := i.Compare(ctx, s.copies, s.ledger.Now())
	if err != nil {
		return err
	}
	for _, d := range differences {
		what := "the row is not what the authority chain says"
		if !d.Due {
			what = "the authority chain knows of no such row"
		} else if !d.Stored {
			what = "the row is gone"
		}
		s.note(Finding{Table: d.Table, Key: strings.Trim(d.Key, "|"), What: what})
	}
	return s.checkBundle(ctx, i, s.copies.ActiveBundle())
}

// catchUpCopies leaves no copies if the chain cannot be followed.
func (s *search) catchUpCopies(ctx context.Context, i *ledger.Inspection) error {
	if s.copies == nil {
		return nil
	}
	err := i.Follow(ctx, s.copies, s.ledger.Now())
	if errors.Is(err, ledger.ErrChainBroken) {
		// An earlier inspection may have seen a change that was never acknowledged, and that a failover took back.
		s.copies = ledger.NewCopies()
		err = i.Follow(ctx, s.copies, s.ledger.Now())
	}
	if err != nil {
		s.copies = nil
	}
	if errors.Is(err, ledger.ErrChainBroken) {
		s.note(Finding{Table: "receipts", Key: receipts.AuthorityChain, What: err.Error()})
		return nil
	}
	return err
}

func (s *search) checkBundle(ctx context.Context, i *ledger.Inspection, digest string) error {
	if digest == "" {
		return nil
	}
	actual, err := i.BundleDigestOf(ctx, digest)
	if err == nil && actual != digest {
		s.note(Finding{Table: "bundle_files", Key: digest, What: "its files are not those that were applied"})
	}
	return err
}
