package intent_test

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/intent"
)

func TestWhatARecoveredHolderOfTheUndosKeyProves(t *testing.T) {
	const done, unclear = intent.UndoDone, intent.UndoUnclear
	whole, cent := new(int64(4200)), new(int64(1))
	for name, c := range map[string]struct {
		original, holder *int64
		// inDoubt says that the backup did not have the original as SUCCEEDED.
		inDoubt, byBatch, byDefault bool
		want                        intent.UndoOutcome
	}{
		"the whole, after an effect in the backup": {original: whole, holder: whole, want: done},
		"the whole, perhaps before the effect":     {original: whole, holder: whole, inDoubt: true, want: unclear},
		"a part":                                   {original: whole, holder: cent, want: unclear},
		"no amount to tell a part by":              {want: unclear},
		"a batch's own, which may return less":     {original: whole, holder: cent, inDoubt: true, byBatch: true, want: done},
		"a compensation":                           {inDoubt: true, byDefault: true, want: done},
		"a part under a compensation's key":        {original: whole, holder: cent, byDefault: true, want: unclear},
	} {
		original := intent.Intent{ID: "original", State: intent.Succeeded}
		original.Amount = c.original
		if c.inDoubt {
			original.RestoredAt = time.Unix(1, 0)
		}
		holder := intent.Intent{ID: "holder", State: intent.Succeeded}
		holder.Amount = c.holder
		holder.Recovered = true
		if got := original.FindUndo([]intent.KeyHolder{{Intent: &holder, ByBatch: c.byBatch, ByDefault: c.byDefault}}); got.Outcome != c.want {
			t.Errorf("%s: got %s", name, got.Outcome)
		}
	}
}
