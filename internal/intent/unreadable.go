package intent

import (
	"errors"
	"fmt"

	"github.com/remit/remit/receipts"
)

// ErrNewer says that an intent has fields which this program would lose if it wrote the intent back.
var ErrNewer = errors.New("a newer remit has written it")

// MarkUnreadable notes why the intent's row could not be read whole, and keeps what can still be shown.
func (in *Intent) MarkUnreadable(cause error) {
	in.Unreadable = fmt.Errorf("intent %s cannot be changed: %w", in.ID, cause)
	if !errors.Is(cause, ErrNewer) {
		why := Because(RowDamaged, "its row in the database is damaged, so Remit does nothing more with it; an operator must put the row back from a backup")
		in.Progress = Progress{Digest: receipts.Hash(in.Content), Reasons: []Reason{why}}
	}
}
