package stored

import (
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// progress mirrors intent.Progress, which says what the fields mean. They are written in this order.
type progress struct {
	Proposer          actor             `cbor:"1,keyasint"`
	BusinessKeys      []string          `cbor:"3,keyasint,omitempty"`
	Compensates       string            `cbor:"4,keyasint,omitempty"`
	DuplicateOf       string            `cbor:"5,keyasint,omitempty"`
	Reasons           []reason          `cbor:"6,keyasint,omitempty"`
	Deadline          time.Time         `cbor:"7,keyasint,omitzero"`
	Quorum            map[string]int    `cbor:"8,keyasint,omitempty"`
	Approvals         []approval        `cbor:"9,keyasint,omitempty"`
	HoldReason        *reason           `cbor:"10,keyasint,omitempty"`
	BudgetApprovals   []requirement     `cbor:"11,keyasint,omitempty"`
	ChargedGrants     *grantPair        `cbor:"12,keyasint,omitempty"`
	Charges           []charge          `cbor:"13,keyasint,omitempty"`
	Attempts          []attempt         `cbor:"14,keyasint,omitempty"`
	RetryAt           time.Time         `cbor:"15,keyasint,omitzero"`
	NoRetryReasons    []reason          `cbor:"16,keyasint,omitempty"`
	TargetAccepted    bool              `cbor:"17,keyasint,omitempty"`
	FencedThrough     int               `cbor:"18,keyasint,omitempty"`
	LastReadback      intent.Found      `cbor:"19,keyasint,omitempty"`
	LastReadbackEmpty bool              `cbor:"20,keyasint,omitempty"`
	Polls             int               `cbor:"21,keyasint,omitempty"`
	RestoredAt        time.Time         `cbor:"22,keyasint,omitzero"`
	ResumeState       intent.State      `cbor:"23,keyasint,omitempty"`
	Recovered         bool              `cbor:"24,keyasint,omitempty"`
	OtherActions      []string          `cbor:"25,keyasint,omitempty"`
	ReceiptsAtErasure int64             `cbor:"26,keyasint,omitempty"`
	ReceiptCount      int64             `cbor:"27,keyasint"`
	Units             map[string]int    `cbor:"28,keyasint,omitempty"`
	Poll              string            `cbor:"29,keyasint,omitempty"`
	TargetSaid        string            `cbor:"30,keyasint,omitempty"`
	AsideBytes        int               `cbor:"31,keyasint,omitempty"`
	PassesThrough     bool              `cbor:"32,keyasint,omitempty"`
	LostSession       string            `cbor:"33,keyasint,omitempty"`
	Terms             map[string]terms  `cbor:"34,keyasint,omitempty"`
	Releases          bool              `cbor:"35,keyasint,omitempty"`
	Batch             *membership       `cbor:"36,keyasint,omitempty"`
	HasTurn           bool              `cbor:"37,keyasint,omitempty"`
	Undo              *undo             `cbor:"38,keyasint,omitempty"`
	ExpectedUndos     []expectedUndo    `cbor:"39,keyasint,omitempty"`
	FreedKeys         []string          `cbor:"40,keyasint,omitempty"`
	ParamsHash        string            `cbor:"41,keyasint,omitempty"`
	RestsOn           map[string]string `cbor:"42,keyasint,omitempty"`

	// Hashes holds Digest, Bundle and LastReceiptHash, as bytes instead of hex.
	Hashes [3][]byte `cbor:"0,keyasint"`
	// The executor is usually the proposer, and is then not stored a second time.
	ProposerExecutes bool   `cbor:"-1,keyasint,omitempty"`
	OtherExecutor    *actor `cbor:"2,keyasint,omitempty"`
}

type actor struct {
	ID      string `cbor:"1,keyasint"`
	Token   string `cbor:"2,keyasint,omitempty"`
	Alias   string `cbor:"3,keyasint,omitempty"`
	Claim   *claim `cbor:"4,keyasint,omitempty"`
	Passkey string `cbor:"5,keyasint,omitempty"`
}

type claim struct {
	Issuer      string    `cbor:"issuer"`
	Groups      []string  `cbor:"groups,omitempty"`
	GroupsUntil time.Time `cbor:"groups_until,omitzero"`
}

type reason struct {
	Code    authority.Code `cbor:"code"`
	Message string         `cbor:"message"`
}

type approval struct {
	By        actor     `cbor:"1,keyasint"`
	At        time.Time `cbor:"2,keyasint"`
	Uncounted bool      `cbor:"3,keyasint,omitempty"`
}

type requirement struct {
	Group string `cbor:"group"`
	Count int    `cbor:"count"`
	Terms terms  `cbor:"terms,omitzero"`
}

type terms struct {
	Reason        string        `cbor:"1,keyasint,omitempty"`
	FallbackGroup string        `cbor:"2,keyasint,omitempty"`
	FallbackAfter time.Duration `cbor:"3,keyasint,omitempty"`
	Signed        bool          `cbor:"4,keyasint,omitempty"`
}

type grantPair struct {
	Propose string `cbor:"1,keyasint"`
	Execute string `cbor:"2,keyasint,omitempty"`
}

// charge leaves out the limit and the start of the window. Only a decision needs those, and each
// decision works them out again.
type charge struct {
	Grant   string    `cbor:"1,keyasint"`
	Budget  string    `cbor:"2,keyasint"`
	Subject string    `cbor:"3,keyasint,omitempty"`
	Bucket  time.Time `cbor:"4,keyasint"`
	Amount  int64     `cbor:"5,keyasint"`
}

type attempt struct {
	Number      int            `cbor:"1,keyasint"`
	Token       string         `cbor:"2,keyasint,omitempty"`
	Deadline    time.Time      `cbor:"3,keyasint"`
	Outcome     intent.Outcome `cbor:"4,keyasint,omitempty"`
	ServerError bool           `cbor:"5,keyasint,omitempty"`
	ClosedBy    intent.Basis   `cbor:"6,keyasint,omitempty"`
	Throttled   bool           `cbor:"7,keyasint,omitempty"`
	TokenLapsed bool           `cbor:"8,keyasint,omitempty"`
}

type membership struct {
	ID       string                  `cbor:"1,keyasint"`
	Index    int                     `cbor:"2,keyasint"`
	Size     int                     `cbor:"3,keyasint"`
	Totals   map[string]int64        `cbor:"4,keyasint,omitempty"`
	Sequence bool                    `cbor:"5,keyasint,omitempty"`
	Promised map[string]prerequisite `cbor:"6,keyasint,omitempty"`
}

type prerequisite struct {
	Intent   string `cbor:"1,keyasint"`
	Key      string `cbor:"2,keyasint"`
	Amount   *int64 `cbor:"3,keyasint,omitempty"`
	Unit     string `cbor:"4,keyasint,omitempty"`
	Promised bool   `cbor:"5,keyasint,omitempty"`
}

type expectedUndo struct {
	Key    string `cbor:"1,keyasint"`
	Params string `cbor:"2,keyasint"`
}

type undo struct {
	By      string             `cbor:"1,keyasint"`
	BegunAt time.Time          `cbor:"2,keyasint"`
	Outcome intent.UndoOutcome `cbor:"3,keyasint"`
}
