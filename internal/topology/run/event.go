// Package run is the state of one run: a pure function of its pinned topology, its events and the time.
//
// A command checks a request against that state and, if it admits or refuses it, applies events
// to the Run. The caller stores them, or throws the Run away and replays what was stored.
package run

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
)

// Event is one thing that happened in a run. Exactly one of its pointers is set.
type Event struct {
	At time.Time `json:"at"`
	By string    `json:"by"`

	Opened    *Opening    `json:"opened,omitempty"`
	Sent      *Sending    `json:"sent,omitempty"`
	Gathered  *Gathering  `json:"gathered,omitempty"`
	Woke      *Waking     `json:"woke,omitempty"`
	Refused   *Refusal    `json:"refused,omitempty"`
	Halted    *Halting    `json:"halted,omitempty"`
	Cancelled *Cancelling `json:"cancelled,omitempty"`
}

// Opening starts a run.
type Opening struct {
	Topology string `json:"topology"`
	Subject  string `json:"subject"`
	// Without lists, in order, the edges that this run does not have. Such a run is a trial, and gives no evidence.
	Without []Edge `json:"without,omitempty"`
	Rules   Rules  `json:"rules,omitempty"`
}

// Rules says which release's rules a run keeps to its end.
type Rules int

const (
	// Release1 has all of a task's allocators share its max, and does not count a skipped slot as missing.
	Release1 Rules = iota
	// Current is what a new run gets.
	Current
)

// Edge names a need by its two tasks, in the direction in which messages travel.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Place is a task, or one slot of it.
type Place struct {
	Task string `json:"task"`
	Slot string `json:"slot,omitempty"`
}

func (p Place) String() string {
	if p.Slot == "" {
		return p.Task
	}
	return p.Task + "[" + p.Slot + "]"
}

// Sending is an admitted Send.
type Sending struct {
	Place
	Basis string `json:"basis,omitempty"`
	// Actor is how the sender had signed in. Only those who judge evidence read it, and release 1 did not record it.
	Actor authority.Actor `json:"actor,omitzero"`
	// Outcome is empty when the Send did not end a try.
	Outcome Outcome `json:"outcome,omitempty"`
	// Wave counts, from 1, the Sends in which a supervisor has handed out slots.
	Wave int `json:"wave,omitempty"`
	// Intent is set if Remit itself has recorded how an effect's intent ended.
	Intent string `json:"intent,omitempty"`
	// Outdated says that the intent may have been made without the inputs that the basis names.
	Outdated bool       `json:"outdated,omitempty"`
	Messages []*Message `json:"messages,omitempty"`
	Skipped  []Skip     `json:"skipped,omitempty"`
	Costs    []Cost     `json:"costs,omitempty"`
	// Key is the sender's idempotency key, and Request a digest of what came with it.
	Key     string `json:"key,omitempty"`
	Request string `json:"request,omitempty"`
}

// Outcome is how a try ended.
type Outcome string

// The outcomes.
const (
	OutcomeDone    Outcome = "done"
	OutcomeFailed  Outcome = "failed"
	OutcomeAbstain Outcome = "abstain"
)

// Role is what a message does.
type Role string

// The roles.
const (
	RoleResult   Role = "result"
	RoleSlot     Role = "slot"
	RoleRevision Role = "revision"
)

// Message is an artefact as Remit admitted and stamped it.
type Message struct {
	Handle string `json:"handle"`
	Role   Role   `json:"role"`
	From   Place  `json:"from"`
	// To is the slot that it opens or the result that it sends back. A result goes along every edge.
	To Place `json:"to,omitzero"`
	// Winner is the one owner who may fill a slot, if the sender named one.
	Winner   string          `json:"winner,omitempty"`
	Author   string          `json:"author"`
	At       time.Time       `json:"at"`
	Round    int             `json:"round"`
	Outcome  Outcome         `json:"outcome"`
	Artefact string          `json:"artefact"`
	Summary  json.RawMessage `json:"summary,omitempty"`
	// Body is the SHA-256 of the body, which is stored apart.
	Body     string `json:"body,omitempty"`
	BodySize int    `json:"body_size,omitempty"`
	Digest   string `json:"digest"`
	Basis    string `json:"basis,omitempty"`
	Cost     Cost   `json:"cost,omitzero"`
	Estimate int64  `json:"estimate,omitempty"`
	// Incomplete and Oldest take in everything that the message is built on.
	Incomplete bool      `json:"incomplete,omitempty"`
	Oldest     time.Time `json:"oldest"`
}

// Cost is the sender's claim of what a message took to make.
type Cost struct {
	TokensIn  int64  `json:"tokens_in,omitempty"`
	TokensOut int64  `json:"tokens_out,omitempty"`
	Model     string `json:"model,omitempty"`
}

// Skip is an item of a fan-out that did not fit.
type Skip struct {
	Place
	// Index is its place among the items, from 0.
	Index int `json:"index"`
	// Reason is the bound that it did not fit: max, tokens or messages.
	Reason string `json:"reason"`
}

// Gathering is a closed Gather. It is recorded so that it gives the same bytes ever after.
type Gathering struct {
	Place
	Handle   string    `json:"handle"`
	ClosedAt time.Time `json:"closed_at"`
	Inputs   []string  `json:"inputs,omitempty"`
	// Revisions are the requests that sent this task back. They are read, but nothing is built on them.
	Revisions []string `json:"revisions,omitempty"`
	Missing   []Gap    `json:"missing,omitempty"`
	Skipped   []Skip   `json:"skipped,omitempty"`
	// Ignored lists the needs that were dormant.
	Ignored []string        `json:"ignored,omitempty"`
	Merged  json.RawMessage `json:"merged,omitempty"`
	Dropped []Drop          `json:"dropped,omitempty"`
}

// Gap is an input that is not there.
type Gap struct {
	Place
	Why TaskState `json:"why"`
}

// Waking makes a route's tasks part of the run.
type Waking struct {
	Route string `json:"route"`
	// Trigger is the result that woke it. Reason is the word of a principal that did.
	Trigger string `json:"trigger,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Halting ends a run, or one of its subgraphs, at one of its limits.
type Halting struct {
	Bound    string `json:"bound"`
	Subgraph string `json:"subgraph,omitempty"`
	// Task and Costs are those of the Send that did not fit. Its tokens were spent all the same.
	Task  string `json:"task"`
	Costs []Cost `json:"costs,omitempty"`
}

// Cancelling ends a run and its evidence.
type Cancelling struct {
	// Reason is for auditors. Showing it to participants would open a path that no edge allows.
	Reason string `json:"reason,omitempty"`
}

// ID gives the run that a handle belongs to.
func ID(handle string) string {
	id, _, _ := strings.Cut(handle, ".")
	return id
}

// hash is the SHA-256 of plain data's JSON. What it gives is stored, and never worked out again.
func hash(parts ...any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(parts) // every part is plain data
	return hex.EncodeToString(h.Sum(nil))
}

// handle names content, so that a name is never used again for something else, even after a restore.
func (r *Run) handle(parts ...any) string {
	return r.ID + "." + hash(len(r.events), parts)[:20]
}
