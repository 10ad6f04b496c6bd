package reconciling

import (
	"context"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/refusal"
)

const maxAcknowledged = 1000

var positions = regexp.MustCompile(`^(0|[1-9]\d{0,17})(-[1-9]\d{0,17})?$`)

// Acknowledge records that an administrator knows of faults in the log. Nothing can take them out of it,
// so verification goes on listing them, beside this receipt.
func (s *Service) Acknowledge(ctx context.Context, caller authority.Actor, findings []string, note string) error {
	return s.Authority.Amend(ctx, &caller, func(a *access.Amendment) error {
		if err := a.MustAdminister(); err != nil {
			return err
		}
		if err := checkAcknowledgement(findings, note); err != nil {
			return err
		}
		return access.RecordTerms(a, chronicle.Acknowledged, "", note, chronicle.Acknowledgement{Findings: findings})
	})
}

func checkAcknowledgement(findings []string, note string) error {
	if len(findings) == 0 || len(findings) > maxAcknowledged {
		return refusal.InvalidField("findings", "name 1 to %d", maxAcknowledged)
	}
	for _, finding := range findings {
		if !positions.MatchString(finding) {
			return refusal.InvalidField("findings", "%.40q is not a finding's positions as `remit verify` gives them, such as 8 or 120-4688", finding)
		}
	}
	if strings.TrimSpace(note) == "" {
		return refusal.InvalidField("note", "it is required; say what happened and what was done")
	}
	return refusal.CheckNote("note", note)
}
