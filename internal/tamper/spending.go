package tamper

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// spending is what the followed receipts have charged. There can be millions of meters, so it keeps one
// sum for each grant, in which every bucket has a secret weight. Nobody can change rows so that it stays the same.
type spending struct {
	Secret string            `json:"secret"`
	Sums   map[string]uint64 `json:"sums"`

	// limits has the last charge on each meter since the meters were compared, if that had a limit.
	limits map[authority.Meter]authority.Charge
}

// maxLimits bounds the limits that are kept while a comparison is put off.
const maxLimits = 100_000

// pool names the sum that a grant counts in. Delegated grants come and go, so they share one.
func pool(grant string) string {
	if strings.HasPrefix(grant, ids.DelegatedPrefix) {
		return "delegated grants"
	}
	return "grant " + grant
}

func (s *spending) weigh(m authority.Meter, bucket time.Time, amount int64) uint64 {
	hash := sha256.Sum256(rowmac.Of("meters").Text(s.Secret, m.Grant, m.Budget, m.Subject).Time(bucket))
	return (binary.BigEndian.Uint64(hash[:]) | 1) * uint64(amount)
}

func (s *spending) add(r *receipts.Receipt) {
	if r.Takes != nil {
		for _, recorded := range r.Takes.Charges {
			c := intent.ChargeOf(recorded)
			s.Sums[pool(c.Grant)] += s.weigh(c.Meter, c.Bucket, c.Amount)
			s.noteLimit(c, recorded.Limit != nil)
		}
	}
	if r.Returns != nil {
		for _, recorded := range r.Returns.Charges {
			c := intent.ChargeOf(recorded)
			s.Sums[pool(c.Grant)] -= s.weigh(c.Meter, c.Bucket, c.Amount)
		}
	}
}

func (s *spending) noteLimit(c authority.Charge, limited bool) {
	if s.limits == nil {
		s.limits = map[authority.Meter]authority.Charge{}
	}
	delete(s.limits, c.Meter)
	if limited && c.Amount > 0 && len(s.limits) < maxLimits {
		s.limits[c.Meter] = c
	}
}

// compare says by how much each sum of the table exceeds that of all receipts, followed or not. It also
// notes a meter that is past its limit: its row may have been lowered for a while, and then made right.
func (s *spending) compare(ctx context.Context, i *ledger.Inspection, followed int64, note func(Finding)) (excess map[string]uint64, err error) {
	later, err := i.HoldingsFrom(ctx, followed)
	if err != nil {
		return nil, err
	}
	due := spending{Secret: s.Secret, Sums: maps.Clone(s.Sums), limits: maps.Clone(s.limits)}
	for n := range later {
		due.add(&later[n])
	}
	excess = map[string]uint64{}
	used := map[authority.Meter]int64{}
	err = i.Meters(ctx, func(m authority.Meter, b authority.Bucket) {
		excess[pool(m.Grant)] += s.weigh(m, b.Start, b.Used)
		if b.Used < 0 {
			note(findingf("meters", "grant "+m.Grant, "it has spent less than nothing of %s", m.Budget))
		}
		if c, limited := due.limits[m]; limited && c.Counts(b.Start) {
			used[m] += b.Used
		}
	})
	if err != nil {
		return nil, err
	}
	for name, sum := range due.Sums {
		excess[name] -= sum
	}
	for m, total := range used {
		if limit := due.limits[m].Limit; total > limit {
			note(findingf("meters", "grant "+m.Grant, "it has spent %d of %s, which is past the limit of %d", total, m.Budget, limit))
		}
	}
	s.limits = nil
	return excess, nil
}

func (s *search) checkMeters(ctx context.Context, i *ledger.Inspection, _ receipts.Checkpoint) error {
	excess, err := s.Spending.compare(ctx, i, s.Followed, s.note)
	for name, by := range excess {
		if by != 0 {
			s.note(Finding{Table: "meters", Key: name, What: "what has been spent is not what the receipts add up to", variant: strconv.FormatUint(by, 36)})
		}
	}
	return err
}
