package action

import (
	"time"

	"github.com/remit/remit/internal/expr"
)

// Source is the text of a Rego expression. Empty means that the key was left out.
type Source = expr.Source

// Spec is an action as a bundle writes it. A zero value means that the key was left out.
type Spec struct {
	Description string            `yaml:"description"`
	Summary     Source            `yaml:"summary"`
	Fields      map[string]Source `yaml:"fields"`
	Target      string            `yaml:"target,required"`
	Policy      string            `yaml:"policy,required"`
	Params      map[string]any    `yaml:"params"`

	Resource Source `yaml:"resource,required"`
	Amount   Source `yaml:"amount"`
	Unit     string `yaml:"unit"`
	UnitFrom Source `yaml:"unit_from"`
	OncePer  Source `yaml:"once_per"`

	Deadlines DeadlinesSpec           `yaml:"deadlines"`
	Facts     map[string]FactSpec     `yaml:"facts"`
	Call      CallSpec                `yaml:"call,required"`
	Replies   *RepliesSpec            `yaml:"replies"`
	Status    *StatusSpec             `yaml:"status"`
	Poll      Source                  `yaml:"poll"`
	Readback  *ReadbackSpec           `yaml:"readback"`
	Recovery  RecoverySpec            `yaml:"recovery"`
	Confirm   bool                    `yaml:"confirm"`
	ReadOnly  bool                    `yaml:"read_only"`
	Undo      *UndoSpec               `yaml:"undo"`
	Inventory *InventorySpec          `yaml:"inventory"`
	Evidence  *EvidenceSpec           `yaml:"evidence"`
	Requires  map[string]RequiresSpec `yaml:"requires"`

	Result ResultForm `yaml:"result"`
	Limits LimitsSpec `yaml:"limits"`
	Join   *bool      `yaml:"join"`
}

// ResultForm is how an MCP client is given a reply of success.
type ResultForm string

// The forms of a result.
const (
	ResultReport      ResultForm = "report"
	ResultPassthrough ResultForm = "passthrough"
)

// LimitsSpec raises the usual limits for one action.
type LimitsSpec struct {
	Params Bytes `yaml:"params"`
}

// Bytes is a size, written as in 512KiB or 1MiB.
type Bytes int

// DeadlinesSpec bounds how long an intent waits.
type DeadlinesSpec struct {
	Approve time.Duration `yaml:"approve"`
	Execute time.Duration `yaml:"execute"`
	// Remind is how often approvers are told again while seats are open.
	Remind time.Duration `yaml:"remind"`
}

// RequestSpec is a message to a target: the value of each key that is set. The kinds of target say
// which keys there are, and of what type.
type RequestSpec map[string]any

// CallSpec is the request that causes the effect.
type CallSpec struct {
	Request RequestSpec `keys:"call"`
}

// FactSpec is a read from the target, and what to keep of its answer.
type FactSpec struct {
	Request RequestSpec `keys:"request"`
	Value   Source      `yaml:"value,required"`
	// Absent holds of an answer which says that there is no such thing. The fact is then null.
	Absent Source `yaml:"absent"`
	// Target is where it is read, if that is not the action's own.
	Target string `yaml:"target"`
}

// RepliesSpec overrides the usual meaning of an HTTP reply.
type RepliesSpec struct {
	Refused    Source `yaml:"refused"`
	Retry      Source `yaml:"retry"`
	Unknown    Source `yaml:"unknown"`
	Succeeded  Source `yaml:"succeeded"`
	Processing Source `yaml:"processing"`
}

// StatusSpec tells from a record how far the target has got.
type StatusSpec struct {
	Succeeded  Source `yaml:"succeeded,required"`
	Processing Source `yaml:"processing"`
	Failed     Source `yaml:"failed"`
}

// ReadbackSpec finds an intent's effect in the target's records.
type ReadbackSpec struct {
	Request RequestSpec `keys:"request"`
	Records Source      `yaml:"records"`
	Match   Source      `yaml:"match"`
	Agrees  Source      `yaml:"agrees"`
	// Absent holds of a first page which says that there is no such record, and Gone of one which says
	// that what the call deletes is no longer there.
	Absent Source `yaml:"absent"`
	Gone   Source `yaml:"gone"`
	// Ignores lists the params that the records do not show.
	Ignores  []string `yaml:"ignores"`
	More     Source   `yaml:"more"`
	Next     Source   `yaml:"next"`
	MaxPages *int     `yaml:"max_pages"`
}

// RecoverySpec is what the target promises, and how long Remit tries.
type RecoverySpec struct {
	Dedupe             time.Duration `yaml:"dedupe"`
	Settle             time.Duration `yaml:"settle"`
	SettleServerErrors bool          `yaml:"settle_server_errors"`
	Fence              *FenceSpec    `yaml:"fence"`
	Attempts           *int          `yaml:"attempts"`
	GiveUp             time.Duration `yaml:"give_up"`
	GiveUpProcessing   time.Duration `yaml:"give_up_processing"`
}

// FenceSpec is the request that raises a fence. `fence: true` is the one with no keys.
type FenceSpec struct {
	Request RequestSpec `keys:"request"`
}

// UndoSpec is what Compensate proposes.
type UndoSpec struct {
	Action string `yaml:"action,required"`
	Params Source `yaml:"params,required"`
	// Releases frees the business keys of both once the undo has succeeded.
	Releases bool `yaml:"releases"`
}

// RequiresSpec names an effect that must stand, by its action and its business key.
type RequiresSpec struct {
	Action  string `yaml:"action,required"`
	OncePer Source `yaml:"once_per,required"`
}
