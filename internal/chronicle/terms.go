package chronicle

import (
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Freeze is the terms of a Frozen or Thawed receipt.
type Freeze struct {
	authority.Scope
	// Team is set if the actor could freeze the scope only by a grant that is limited to teams.
	Team string `json:"team,omitempty"`
}

// Export is the terms of an Exported receipt.
type Export struct {
	// Intents counts the chosen ones. Their ids are in the note, which other exports can withhold.
	Intents int `json:"intents,omitempty"`
	// Visible says that it holds just the intents that the actor may inspect.
	Visible  bool            `json:"visible,omitempty"`
	Withheld []receipts.Part `json:"withheld,omitempty"`
	// Team says that it holds just one team's chains.
	Team string `json:"team,omitempty"`
	// Period says where an export of a period lies. One that picks intents holds only some of that.
	Period *Period `json:"period,omitempty"`
}

// Period is the log's own word on where the receipts of some time lie: among its first Size receipts,
// all those from Since up to Until have positions from From up to To. Either time may be zero.
// Times need not rise along the log, so a part of the log could not show that by itself. The whole
// log shows whether it is true.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	From  int64     `json:"from"`
	To    int64     `json:"to"`
	Size  int64     `json:"size"`
}

// EndedBy reports whether the period was over at a time.
func (p *Period) EndedBy(t time.Time) bool { return !p.Until.IsZero() && !p.Until.After(t) }

// Acknowledgement is the terms of an Acknowledged receipt.
type Acknowledgement struct {
	// Findings names each by its receipts' positions, as in "8" or "120-4688".
	Findings []string `json:"findings"`
}

// Break is the terms of a BreakOpened or BreakClosed receipt.
type Break struct {
	Kind   string `json:"kind"`
	Record string `json:"record"`
}

// Adoption is the terms of an Adopted receipt.
type Adoption struct {
	Intents int64 `json:"intents"`
	Runs    int64 `json:"runs"`
	// Rows is a hash over the rows that were given a MAC.
	Rows string `json:"rows"`
	// Findings counts the differences between the tables and the log that the operator let stand.
	Findings int `json:"findings,omitempty"`
}
