// Credit-renewal renews two credit lines. Only the one with a breach of covenant goes past a lawyer;
// an officer approves each, and a separate service executes.
//
//	go run ./examples/credit-renewal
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
	t.Title("A borrower within its covenants")
	analyse(t, "facility-1", "acme", false)
	t.Check(t.Gather("verifier", "terms").From("legal") == nil, "The legal route sleeps, and the verifier does not wait for it.")
	renew(t, "facility-1", "acme", 25_000_000)

	t.Title("A borrower in breach")
	analyse(t, "facility-2", "globex", true)
	_, err := t.Run("verifier").Send(t.Ctx, "terms", "", client.Item{Summary: demo.Fields{"renew": true, "cents": 25_000_000}})
	t.Refused("verifier tries to skip the review", err, "MISSING_INPUT")
	t.Do("counsel", "legal", demo.Fields{"sound": true, "why": "the breach can be waived if the line is halved"})
	renew(t, "facility-2", "globex", 12_500_000)
}

func analyse(t *demo.Team, facility, borrower string, breach bool) {
	t.Open("desk", "renewal", facility)
	t.Do("desk", "request", demo.Fields{"borrower": borrower, "cents": 25_000_000})
	t.Do("accounts-analyst", "accounts", demo.Fields{"statement": "cash flow covers interest", "source": "audited accounts"})
	t.Do("sector-analyst", "sector", demo.Fields{"statement": "demand is steady", "source": "sector report"})
	t.Do("covenant-analyst", "covenants", demo.Fields{"statement": "leverage was tested", "breach": breach})
}

func renew(t *demo.Team, facility, borrower string, cents int64) {
	t.Do("verifier", "terms", demo.Fields{"renew": true, "cents": cents})
	inputs := t.Gather("underwriter", "memo")
	intent := t.Propose("underwriter", client.Proposal{
		Action: "credit.renew", Key: facility, Params: demo.Fields{"facility": facility, "borrower": borrower, "cents": cents},
		Evidence: inputs.Evidence("request", "terms"),
	}, "AWAITING_APPROVAL")
	t.Approve("officer", intent)
	_, err := t.As("underwriter").ExecuteID(t.Ctx, intent.GetId())
	t.Refused("underwriter tries to execute", err, "NO_GRANT")
	t.Execute("loan-system", intent, borrower, cents)
	t.Send(inputs, client.Item{Summary: demo.Fields{"text": "renewed"}})
	t.Finished("desk")
}
