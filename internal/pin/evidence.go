package pin

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
)

// Cited is one slot of an intent's evidence. The proposer gives the handle. Remit adds the rest, for
// approvers, if the proposer was entitled to show it.
type Cited struct {
	Handle  string          `json:"handle"`
	Author  string          `json:"author,omitempty"`
	At      time.Time       `json:"at,omitzero"`
	Oldest  time.Time       `json:"oldest,omitzero"`
	Digest  string          `json:"digest,omitempty"`
	Summary json.RawMessage `json:"summary,omitempty"`
	// Gaps say what it went without.
	Gaps []authority.Reason `json:"gaps,omitempty"`
}

// IncompleteSlots lists, in order, the slots whose evidence went without something.
func (c Content) IncompleteSlots() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Evidence)), func(slot string) bool { return c.Evidence[slot].Gaps == nil })
}

func (c Content) citesSame(o Content) bool {
	return maps.EqualFunc(c.Evidence, o.Evidence, func(a, b Cited) bool { return a.Handle == b.Handle })
}
