// Reimbursement pays an expense claim on a team's evidence, and shows that the team's edges are the
// same with and without the authority to pay.
//
//	go run ./examples/reimbursement
package main

import (
	"bytes"
	"embed"
	"encoding/json"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo"
)

//go:embed *.yaml *.rego
var files embed.FS

func main() { demo.Main(files, script) }

func script(t *demo.Team) {
	t.Title("The same edges, with and without authority")
	withRights := edges(t, t.Files())
	draftOnly := edges(t, withoutAuthority(t.Files()))
	t.Check(withRights == draftOnly, "Take away the action and every grant, and each edge's contract stays as it is.")

	t.Title("The team reads the claim")
	t.Open("intake", "reimbursement", "claim-77")
	t.Send(t.Gather("intake", "claim"), client.Item{Summary: demo.Fields{"id": "claim-77", "payee": "dana"}, Body: []byte("two scanned receipts")})
	t.Do("receipt-reader", "receipts", finding("a train fare, and one that is hard to read", "scans"))
	t.Do("trip-checker", "trip", finding("the trip was booked by a manager", "travel system"))
	rules := finding("two rules differ on taxis", "policy")
	rules["conflict"] = true
	t.Do("rule-reader", "rules", rules)

	t.Title("The calculator sends the receipts back once")
	t.Send(t.Gather("calculator", "amount"), client.Item{To: "receipts", Summary: demo.Fields{"text": "read the second again"}})
	t.Do("receipt-reader", "receipts", finding("a train fare of 152.00 and a taxi of 32.00", "scans"))
	t.Do("calculator", "amount", demo.Fields{"cents": 18_400})

	t.Title("The conflict has woken a sealed contest")
	t.Do("reader-a", "reading-a", finding("taxis count after 22:00", "handbook"))
	t.Do("reader-b", "reading-b", finding("late taxis have always been repaid", "past decisions"))
	t.Do("assessor", "ruling", demo.Fields{"eligible": true, "why": "both readings allow it"})
	t.Do("assessor", "eligibility", demo.Fields{"eligible": true, "why": "a booked trip, within the rules"})

	t.Title("Only what the evidence says can be paid")
	inputs := t.Gather("coordinator", "outcome")
	pay := func(key, payee string) client.Proposal {
		return client.Proposal{
			Action: "expense.pay", Key: key, Params: demo.Fields{"claim": "claim-77", "payee": payee, "cents": 18_400},
			Evidence: inputs.Evidence("claim", "amount", "eligibility"),
		}
	}
	t.Propose("coordinator", pay("diverted", "mallory"), "DENIED", "EVIDENCE_DISAGREES")
	intent := t.Propose("coordinator", pay("claim-77", "dana"), "AWAITING_APPROVAL")
	t.Approve("approver", intent)
	t.Execute("payroll", intent, "dana", 18_400)
	t.Send(inputs, client.Item{Summary: demo.Fields{"text": "repaid"}})
	t.Finished("coordinator")
}

func finding(statement, source string) demo.Fields {
	return demo.Fields{"statement": statement, "source": source, "confidence": 0.9}
}

// withoutAuthority keeps the team's file alone, up to its claim of effects.
func withoutAuthority(files bundle.Files) bundle.Files {
	team, _, _ := bytes.Cut(files["team.yaml"], []byte("    effects:"))
	return bundle.Files{"team.yaml": team}
}

func edges(t *demo.Team, files bundle.Files) string {
	b, err := bundle.Load(files)
	t.Must(err)
	contracts, err := json.Marshal(b.Topologies["reimbursement"].Edges)
	t.Must(err)
	return string(contracts)
}
