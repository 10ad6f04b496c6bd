// Warranty passes a claim along a chain of typed hand-offs, with no effect. A malformed serial number
// is refused at the first one.
//
//	go run ./examples/warranty
package main

import (
	"embed"
	"time"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo"
)

//go:embed *.yaml
var files embed.FS

func main() { demo.Main(files, script) }

func script(t *demo.Team) {
	t.Title("A bad hand-off stops where it is made")
	t.Open("extractor", "warranty", "ticket-311")
	claim := demo.Fields{"serial": "KX 12O456", "bought": "2029-03-01", "fault": "the kettle does not heat"}
	_, err := t.Run("extractor").Send(t.Ctx, "extract", "", client.Item{Summary: claim})
	t.Refused("extractor misreads the serial number", err, "BAD_SCHEMA")
	_, err = t.Run("writer").Send(t.Ctx, "draft", "", client.Item{Summary: demo.Fields{"text": "You are covered."}})
	t.Refused("writer tries to go ahead", err, "MISSING_INPUT")

	t.Title("The chain")
	claim["serial"] = "KX-120456"
	t.Do("extractor", "extract", claim)

	var extracted, cover struct {
		Bought string
		Months int
	}
	inputs := t.Gather("validator", "validate")
	t.Must(inputs.Decode("extract", &extracted))
	t.Send(inputs, client.Item{Summary: demo.Fields{"bought": extracted.Bought, "months": 24}})

	inputs = t.Gather("clock", "age")
	t.Must(inputs.Decode("validate", &cover))
	bought, err := time.Parse(time.DateOnly, cover.Bought)
	t.Must(err)
	claimed := time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC)
	t.Send(inputs, client.Item{Summary: demo.Fields{
		"days": claimed.Sub(bought).Hours() / 24, "covered": claimed.Before(bought.AddDate(0, cover.Months, 0)),
	}})

	t.Do("writer", "draft", demo.Fields{"text": "Your kettle is under warranty, and we will replace it."})
	t.Finished("writer")
}
