// Research has a supervisor ask for 18 searches. The budget admits 8, two of those fail, and the
// merged brief says so.
//
//	go run ./examples/research
package main

import (
	"embed"
	"fmt"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo"
)

//go:embed *.yaml
var files embed.FS

func main() { demo.Main(files, script) }

func script(t *demo.Team) {
	t.Title("The supervisor asks for more than the budget allows")
	t.Open("supervisor", "research", "tidal-power")
	var searches []client.Item
	for i := range 18 {
		searches = append(searches, client.Item{To: "search", Summary: demo.Fields{"text": fmt.Sprint("tidal power, angle ", i+1)}, Estimate: 5500})
	}
	sent := t.Send(t.Gather("supervisor", "plan"), searches...)
	t.Check(len(sent.GetMessages()) == 8 && len(sent.GetSkipped()) == 10,
		"%d fit the run's tokens; Remit names the other %d.", len(sent.GetMessages()), len(sent.GetSkipped()))

	t.Title("The searcher works through its slots")
	mail, err := t.Run("searcher").Receive(t.Ctx, 0, 0)
	t.Must(err)
	for i, slot := range mail.GetMessages() {
		inputs, err := t.Run("searcher").Gather(t.Ctx, "search", slot.GetToSlot())
		t.Must(err)
		result := client.Item{Outcome: "failed"}
		if i%4 != 2 {
			hits := []demo.Fields{{"source": "survey", "score": 0.9}, {"source": fmt.Sprint("paper-", i+1), "score": float64(8-i) / 10}}
			result = client.Item{Summary: demo.Fields{"hits": hits}}
		}
		result.Cost = &client.Cost{TokensIn: 4000, TokensOut: 800, Model: "small"}
		t.Send(inputs, result)
	}

	t.Title("The brief says what it lacks")
	inputs := t.Gather("writer", "brief")
	var sources []string
	for _, hit := range inputs.GetMerged().GetValues() {
		sources = append(sources, hit.GetStructValue().GetFields()["source"].GetStringValue())
	}
	caveat := fmt.Sprintf("%d searches failed, %d were never run, and %d hits were dropped",
		len(inputs.GetMissing()), len(inputs.GetSkipped()), len(inputs.GetDropped()))
	brief := t.Send(inputs, client.Item{Summary: demo.Fields{"sources": sources, "caveat": caveat}}).GetMessages()[0]
	t.Check(brief.GetIncomplete() && len(inputs.GetMissing()) == 2, "Remit marks the brief as incomplete, whatever its writer says.")
	cost := t.Finished("supervisor").GetCost()
	t.Check(cost.GetTokensIn() == 32_000, "Its agents claim %d tokens in and %d out.", cost.GetTokensIn(), cost.GetTokensOut())
}
