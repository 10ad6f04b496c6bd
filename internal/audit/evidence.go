package audit

import "context"

// withEvidence adds the runs that an intent cites to its chains. A chain verifies only whole, so the
// evidence comes with all of its run, ancestry and all.
func (l *Log) withEvidence(ctx context.Context, intent string, chains ...string) ([]string, error) {
	citations, err := l.ledger.CitedBy(ctx, intent)
	for _, c := range citations {
		chains = append(chains, c.Run)
	}
	return append(chains, intent), err
}
