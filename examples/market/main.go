// Market takes sealed, typed bids and awards a job. The award gives the winner work, and no right.
//
//	go run ./examples/market
package main

import (
	"embed"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo"
)

//go:embed *.yaml *.rego
var files embed.FS

func main() { demo.Main(files, script) }

type bid struct {
	Cents   int64 `json:"cents"`
	Minutes int   `json:"minutes"`
}

var providers = []string{"swift", "thrifty", "careful"}

func script(t *demo.Team) {
	t.Title("Sealed bids")
	t.Open("buyer", "market", "tender-9")
	job := demo.Fields{"text": "translate the manual"}
	t.Do("buyer", "tender", job)
	_, err := t.Gather("swift", "bid-swift").Send(t.Ctx, client.Item{Summary: demo.Fields{"cents": "one less than the others", "minutes": 5}})
	t.Refused("swift bids in words", err, "BAD_SCHEMA")
	first := t.Send(t.Gather("swift", "bid-swift"), client.Item{Summary: bid{15_000, 20}}).GetMessages()[0]
	_, err = t.As("buyer").Artefact(t.Ctx, first.GetHandle())
	t.Refused("buyer tries to read that bid early", err, "ARTEFACT_NOT_FOUND")
	t.Send(t.Gather("thrifty", "bid-thrifty"), client.Item{Summary: bid{9000, 180}})
	t.Send(t.Gather("careful", "bid-careful"), client.Item{Summary: bid{12_000, 90}})

	t.Title("The award")
	bids := t.Gather("buyer", "award")
	winner, price := cheapest(t, bids)
	t.Send(bids, client.Item{Summary: demo.Fields{"provider": winner, "cents": price}}, client.Item{To: winner, Summary: job})
	_, err = t.Run("swift").Gather(t.Ctx, "work", "")
	t.Refused("swift tries to take the work", err, "NOT_OWNER")
	t.Do(winner, "work", demo.Fields{"text": "translated"})

	t.Title("Work, but no right")
	inputs := t.Gather("treasury", "settle")
	payment := client.Proposal{
		Action: "provider.pay", Key: "tender-9", Params: demo.Fields{"tender": "tender-9", "provider": winner, "cents": price},
		Evidence: inputs.Evidence("award", "work"),
	}
	t.Propose(winner, payment, "DENIED", "NO_GRANT")
	t.Execute("treasury", t.Propose("treasury", payment, "APPROVED"), "thrifty", 9000)
	t.Send(inputs, client.Item{Summary: demo.Fields{"text": "paid"}})
	t.Finished("buyer")
}

func cheapest(t *demo.Team, bids *client.Inputs) (winner string, price int64) {
	for _, provider := range providers {
		var b bid
		t.Must(bids.Decode("bid-"+provider, &b))
		if winner == "" || b.Cents < price {
			winner = provider
			price = b.Cents
		}
	}
	return winner, price
}
