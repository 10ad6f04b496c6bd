package ledger

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// boundDelegations gives an end to the grants that release 1 stored on a provider's word. Only their
// receipts say when they were made. One whose receipt is missing has ended.
func (l *Ledger) boundDelegations(ctx context.Context, grants []authority.Grant) error {
	var names []string
	for i := range grants {
		if grants[i].Unbounded() {
			names = append(names, grants[i].Name)
		}
	}
	if names == nil {
		return nil
	}
	made := map[string]time.Time{}
	err := database{l.authority, confirmReads}.query(ctx, intoMap(made), `SELECT name, time FROM receipts,
			substring(encode(body, 'escape') FROM '"subject":"(dg_[a-z0-9]+)"') name
		WHERE chain = $1 AND body LIKE '%"outcome":"grant_delegated"%' AND name IN (SELECT unnest($2::text[]))`, receipts.AuthorityChain, names)
	if err != nil {
		return while("reading when grants were delegated", err)
	}
	for i := range grants {
		grants[i].Bound(made[grants[i].Name])
	}
	return nil
}
