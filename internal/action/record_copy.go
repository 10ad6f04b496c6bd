package action

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

// RecordCopy is what a person needs of a record, should no intent account for it.
type RecordCopy struct {
	// Text is JSON without the target's credentials, or with Cut the start of it.
	Text string
	Cut  bool
	// Time is zero if it is not known.
	Time time.Time
}

const (
	maxCopyBytes = 4 << 10
	// maxListCopyBytes is for each half of a copyRoom.
	maxListCopyBytes = 4 << 20
)

// copyRoom counts the bytes of one list's copies. Records that carry no intent's id are sure to be
// strays, so the many others must not use up their room.
type copyRoom struct{ unnamed, named int }

func (inv *Inventory) copyOf(ctx context.Context, room *copyRoom, r Record, reply connector.Reply, page *policy.Scope, item any) *RecordCopy {
	used := &room.unnamed
	if ids.IsIntent(r.Intent) {
		used = &room.named
	}
	if *used >= maxListCopyBytes || r.Outcome == intent.OutcomeFailed {
		return nil
	}
	// It is cut last, since half of a credential would not be recognised.
	text := reply.Redact(canonical.Encode(item))
	kept := &RecordCopy{Text: strings.ToValidUTF8(string(text[:min(len(text), maxCopyBytes)]), ""), Cut: len(text) > maxCopyBytes}
	*used += len(kept.Text)
	if inv.time != nil {
		// The time is only shown, so one that cannot be read must not spoil the comparison.
		value, _ := inv.time.Eval(ctx, page.With(nameRecord, item))
		kept.Time = timeOf(value)
	}
	return kept
}

// timeOf reads RFC 3339 or Unix seconds. Anything else gives zero.
func timeOf(value any) time.Time {
	var at time.Time
	switch value := value.(type) {
	case string:
		at, _ = time.Parse(time.RFC3339, value)
	case json.Number:
		if seconds, err := value.Float64(); err == nil && seconds > 0 && seconds < 1e11 {
			at = time.Unix(int64(seconds), 0)
		}
	}
	if year := at.UTC().Year(); year < 1970 || year > 9999 {
		return time.Time{}
	}
	return at.UTC()
}
