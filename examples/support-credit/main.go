// Support-credit routes a ticket to one desk, bounds a loop of drafts, and credits the customer only
// if three checks pass and a person approves.
//
//	go run ./examples/support-credit
package main

import (
	"embed"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo"
)

//go:embed *.yaml *.rego
var files embed.FS

func main() { demo.Main(files, script) }

func script(t *demo.Team) {
	t.Title("A bounded loop")
	route(t, "ticket-1", "erin")
	for _, cents := range []int{4000, 3000} {
		t.Do("drafter", "draft", demo.Fields{"customer": "erin", "cents": cents})
		t.Send(t.Gather("critic", "offer"), client.Item{To: "draft", Summary: demo.Fields{"text": "too generous"}})
	}
	t.Do("drafter", "draft", demo.Fields{"customer": "erin", "cents": 1500})
	_, err := t.Gather("critic", "offer").Send(t.Ctx, client.Item{To: "draft", Summary: demo.Fields{"text": "still too generous"}})
	t.Refused("critic asks for a third revision", err, "ROUNDS_EXHAUSTED")

	t.Title("Three checks, then a person")
	inputs, proposal := check(t, "ticket-1", "erin", true)
	intent := t.Propose("closer", proposal, "AWAITING_APPROVAL")
	t.Approve("lead", intent)
	t.Execute("closer", intent, "erin", 1500)
	t.Send(inputs, client.Item{Summary: demo.Fields{"text": "We have credited EUR 15."}})
	t.Finished("router")

	t.Title("One check that fails is enough")
	route(t, "ticket-2", "frank")
	t.Do("drafter", "draft", demo.Fields{"customer": "frank", "cents": 1500})
	_, proposal = check(t, "ticket-2", "frank", false)
	t.Propose("closer", proposal, "DENIED", "EVIDENCE_DISAGREES")
}

func route(t *demo.Team, id, customer string) {
	t.Open("router", "support", id)
	t.Send(t.Gather("router", "route"), client.Item{To: "outage", Summary: demo.Fields{"customer": customer, "text": "no service all day"}})
	t.Do("outage-desk", "outage", demo.Fields{"customer": customer, "text": "an outage of nine hours is confirmed"})
}

func check(t *demo.Team, id, customer string, honest bool) (*client.Inputs, client.Proposal) {
	t.Do("critic", "offer", demo.Fields{"customer": customer, "cents": 1500})
	t.Do("policy-checker", "policy", demo.Fields{"pass": true})
	t.Do("fraud-checker", "fraud", demo.Fields{"pass": honest})
	t.Do("ledger-checker", "ledger", demo.Fields{"pass": true})
	inputs := t.Gather("closer", "reply")
	return inputs, client.Proposal{
		Action: "credit.issue", Key: id, Params: demo.Fields{"ticket": id, "customer": customer, "cents": 1500},
		Evidence: inputs.Evidence("offer", "policy", "fraud", "ledger"),
	}
}
