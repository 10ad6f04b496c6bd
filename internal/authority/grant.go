package authority

import "time"

// Right is something that a grant lets its subject do. None implies another, except that Administer includes Plan.
type Right string

// The rights.
const (
	Propose    Right = "propose"
	Approve    Right = "approve"
	Execute    Right = "execute"
	Inspect    Right = "inspect"
	Resolve    Right = "resolve"
	Compensate Right = "compensate"
	Delegate   Right = "delegate"
	Freeze     Right = "freeze"
	Administer Right = "administer"
	Plan       Right = "plan"
)

// Rights lists every right.
var Rights = []Right{Propose, Approve, Execute, Inspect, Resolve, Compensate, Delegate, Freeze, Administer, Plan}

// GroupPrefix marks a grant's subject as a group.
const GroupPrefix = "group:"

// Grant is an edge of the authority graph.
type Grant struct {
	Name string `json:"name"`
	// To is a principal, or GroupPrefix and a group.
	To     string  `json:"to"`
	Rights []Right `json:"rights"`
	// Actions, Resources and Purposes are patterns. No purposes means any; no actions or resources, none.
	Actions   []string `json:"actions,omitempty"`
	Resources []string `json:"resources,omitempty"`
	Purposes  []string `json:"purposes,omitempty"`
	// MaxAmount caps one intent, by unit. When it is set, other units are not covered.
	MaxAmount map[string]int64 `json:"max_amount,omitempty"`
	Budgets   []Budget         `json:"budgets,omitempty"`
	// Expires is the first moment at which the grant is dead. Zero means never.
	Expires time.Time `json:"expires,omitzero"`
	// Depth is how many further levels of delegation may hang below this grant.
	Depth int `json:"depth,omitempty"`
	// Teams limits a bundle's grant to some teams. Its Actions then lie within theirs.
	Teams []string `json:"-"`

	// Parent and By are set on a delegated grant: the grant it narrows, and who made it.
	Parent string `json:"parent,omitempty"`
	By     *Actor `json:"by,omitempty"`
	// VouchedUntil is set if an outside issuer or a certificate signed in the grant's maker. It is when
	// that sign-in stops counting, and Expires is no later.
	VouchedUntil time.Time `json:"vouched_until,omitzero"`
}

// MaxDepth bounds a chain of delegations. It is also the depth of a bundle's grant that states none.
const MaxDepth = 8

// Period is the calendar window of a budget.
type Period string

// The periods.
const (
	Hour  Period = "hour"
	Day   Period = "day"
	Month Period = "month"
	Total Period = "total"
)

// Each says what a budget keeps separate counts for.
type Each string

// The ways to split a budget.
const (
	EachResource  Each = "resource"
	EachPrincipal Each = "principal"
)

// Budget limits what may be spent under a grant in a window.
type Budget struct {
	// Unit is empty for a budget that counts intents.
	Unit  string `json:"unit,omitempty"`
	Limit int64  `json:"limit"`
	// Exactly one of Per and Rolling is set.
	Per     Period        `json:"per,omitempty"`
	Rolling time.Duration `json:"rolling,omitempty"`
	// Zone is an IANA name. Empty means UTC.
	Zone string `json:"zone,omitempty"`
	Each Each   `json:"each,omitempty"`
	// Over asks for approval past the limit, instead of denying.
	Over *Requirement `json:"over,omitempty"`
}

// Requirement asks for Count approvals from members of Group.
type Requirement struct {
	Group string `json:"group"`
	Count int    `json:"count"`
	// Terms are not a part of a stored grant. A decision gives them.
	Terms `json:"-"`
}
