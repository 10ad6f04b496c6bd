package authority

import (
	"fmt"
	"slices"
	"time"
)

// Repeat is a freeze of a scope that was frozen already. It holds nothing more, but it changes the
// freeze's version, so that someone who saw only the first reason does not lift the second unawares.
type Repeat struct {
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}

// maxRepeats is how many repeats a freeze carries. The receipts have them all.
const maxRepeats = 5

// Latest is the last that was said of the freeze.
func (f FreezeOrder) Latest() Repeat {
	if len(f.Repeats) == 0 {
		return Repeat{By: f.By, At: f.At, Reason: f.Reason}
	}
	return f.Repeats[len(f.Repeats)-1]
}

// Version tells this freeze from an earlier or later one of its scope, and from itself before a repeat.
func (f FreezeOrder) Version() string { return fmt.Sprintf("%012x", f.Latest().At.UnixMicro()%(1<<48)) }

// Repeated gives the freeze with one more repeat. That is no news if the same principal had the last
// word, and has no other reason now. A repeat that is not for a team makes a team's freeze the installation's.
func (f FreezeOrder) Repeated(r Repeat, team string) (_ FreezeOrder, news bool) {
	latest := f.Latest()
	if f.Team != "" && team == "" {
		f.Team = ""
	} else if r.By == latest.By && (r.Reason == "" || r.Reason == latest.Reason) {
		return f, false
	}
	f.Repeats = append(slices.Clone(f.Repeats[max(0, len(f.Repeats)-maxRepeats+1):]), r)
	return f, true
}
