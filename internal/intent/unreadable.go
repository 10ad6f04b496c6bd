package intent

import (
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/receipts"
)

// ErrNewer says that an intent has fields which this program would lose if it wrote the intent back.
var ErrNewer = errors.New("a newer remit has written it")

// ErrForged says that an intent's row is not as a replica wrote it.
var ErrForged = errors.New("its row lacks a replica's MAC")

// MarkUnreadable notes why the intent's row could not be read whole, and keeps what can still be shown.
func (in *Intent) MarkUnreadable(cause error) {
	in.Unreadable = fmt.Errorf("intent %s cannot be changed: %w", in.ID, cause)
	if !errors.Is(cause, ErrNewer) || errors.Is(cause, ErrForged) {
		why := Because(RowDamaged, "its row in the database is damaged, so Remit does nothing more with it; an operator must put the row back from a backup")
		in.Progress = Progress{Digest: receipts.Hash(in.Content), Reasons: []Reason{why}}
	}
	if errors.Is(cause, ErrForged) {
		// Whatever the row says of the outcome could be a false answer.
		in.State = Escalated
		in.Result = nil
		in.EffectAt = time.Time{}
	}
}
