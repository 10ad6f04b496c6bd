package tamper

import (
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/ledger"
)

// Renew replaces the key that rows' MACs are made with, and counts the rows. An old key file could unseal
// the present one, so this comes before a key is retired. Replicas go on working, and a renewal that was
// cut short is finished by the next.
func (s *Service) Renew(ctx context.Context) (rows int, err error) {
	if err := s.rekey(ctx, false, rowmac.Keys.Renewing, chronicle.MACsRenewing); err != nil {
		return 0, err
	}
	rows, err = s.Ledger.RenewMACs(ctx)
	if err != nil {
		return rows, err
	}
	return rows, s.rekey(ctx, true, rowmac.Keys.Renewed, chronicle.MACsRenewed)
}

// rekey takes one of a renewal's two steps, unless that has been taken.
func (s *Service) rekey(ctx context.Context, whileRenewing bool, step ledger.Rekeying, outcome string) error {
	return s.Authority.Amend(ctx, nil, func(a *access.Amendment) error {
		if s.Ledger.RenewingMACs() == whileRenewing {
			a.Rekey = step
			a.Record(outcome, "", "")
		}
		return nil
	})
}
