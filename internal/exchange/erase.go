package exchange

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// StillOpen refuses to erase a run in which work may go on.
const StillOpen run.Code = "RUN_OPEN"

// Erase removes the subject, summaries and bodies of a run that is over. Its receipts stay and still
// verify. From then on the run is not found, and nothing from it counts as evidence.
func (x *Exchange) Erase(ctx context.Context, by, credential, id, note string) error {
	c, release, err := x.hold(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	data, _ := json.Marshal(map[string]string{"note": note}) // strings always encode
	for range maxTries {
		now := x.ledger.Now()
		if _, err := x.refresh(ctx, c, now); errors.Is(err, ledger.ErrErased) {
			return nil
		} else if err != nil {
			return err
		}
		if c.run.View(now).State == run.StateOpen {
			return refuse(StillOpen, "the run is open; it can be erased once it is done, has failed or is halted")
		}
		event := ledger.RunEvent{Receipt: receipts.Receipt{Time: now, Actor: by, Credential: credential, Outcome: receipts.OutcomeErased}, Data: data}
		_, err := x.ledger.Append(ledger.Append{Run: id, After: c.tip, Events: []ledger.RunEvent{event}, Narrows: true, Erases: true})
		if _, conflict := errors.AsType[*ledger.Conflict](err); !conflict {
			c.forget()
			return err
		}
	}
	return ErrContended
}
