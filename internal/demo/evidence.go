package demo

import (
	"context"
	_ "embed" // the team

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
)

//go:embed team.yaml
var team []byte

// withTeam is the demo's bundle with the team of changedPayee.
func withTeam() bundle.Files {
	files := Bundle()
	files["team.yaml"] = team
	return files
}

func changedPayee(ctx context.Context, s *stage) error {
	return s.script(ctx, func(t *Team) {
		t.Open("intake", "expenses", "claim-77")
		t.Do("intake", "claim", Fields{"payee": "dana"})
		t.Do("calculator", "amount", Fields{"cents": 18_400})
		evidence := t.Gather("coordinator", "settle").Evidence("claim", "amount")
		params := Fields{"claim": "claim-77", "to": "mallory", "cents": 18_400}
		t.Propose("coordinator", client.Proposal{Action: "expense.pay", Params: params, Key: "claim-77", Evidence: evidence}, "DENIED", "EVIDENCE_DISAGREES")
		s.sayBooks(invoice{To: "mallory"})
	})
}
