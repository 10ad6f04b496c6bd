package reconciling

import (
	"context"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/receipts"
)

const maxAcknowledged = 1000

// Acknowledge records that an administrator knows of faults in the log. Nothing can take them out of it,
// so verification goes on listing them, beside this receipt.
func (s *Service) Acknowledge(ctx context.Context, caller authority.Actor, findings []string, note string) error {
	head, _, err := s.Ledger.LogHead(ctx)
	if err != nil {
		return err
	}
	return s.Authority.Amend(ctx, &caller, func(a *access.Amendment) error {
		if err := a.MustAdminister(); err != nil {
			return err
		}
		if err := checkAcknowledgement(findings, head.Size, note); err != nil {
			return err
		}
		return access.RecordTerms(a, chronicle.Acknowledged, "", note, chronicle.Acknowledgement{Findings: findings})
	})
}

func checkAcknowledgement(findings []string, size int64, note string) error {
	if len(findings) == 0 || len(findings) > maxAcknowledged {
		return refusal.InvalidField("findings", "name 1 to %d", maxAcknowledged)
	}
	for _, finding := range findings {
		last, ok := lastPosition(finding)
		if !ok {
			return refusal.InvalidField("findings", "%.40q is not a finding's positions as `remit verify` gives them, such as 8 or 120-4688", finding)
		}
		if last >= size {
			return refusal.InvalidField("findings", "the log has no position %d; it has %d receipts", last, size)
		}
	}
	if strings.TrimSpace(note) == "" {
		return refusal.InvalidField("note", "it is required; say what happened and what was done")
	}
	return refusal.CheckNote("note", note)
}

// lastPosition reads a finding's name, which must be spelt just as verification spells it.
func lastPosition(finding string) (last int64, ok bool) {
	from, to, isRange := strings.Cut(finding, "-")
	first, _ := strconv.ParseInt(from, 10, 64)
	last = first
	if isRange {
		last, _ = strconv.ParseInt(to, 10, 64)
	}
	return last, (&receipts.Failure{Position: first, Following: last - first}).Positions() == finding
}
