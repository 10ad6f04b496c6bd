package ledger

import (
	"strings"
	"time"

	"github.com/remit/remit/internal/intent"
)

// IntentFilter picks the intents that pass every field that is set.
type IntentFilter struct {
	States []intent.State
	// Action and Resource are patterns.
	Action, Resource     string
	Party, Approver      string
	Since, Until         time.Time
	MinAmount, MaxAmount *int64
	Unit                 string
	// Proposer is exactly who proposed them, where Party also finds what its sub-agents did.
	Proposer string
	// ByEffect picks those that took effect, and makes Since, Until and the order go by when they did.
	ByEffect bool
	// Words come from textsearch. Each must be in a declared field, or in the one that Field names.
	Words []string
	Field string
	// Charged picks those that a budget counts.
	Charged *Charged
	// Viewer leaves out what the caller would have to hide.
	Viewer *Viewer
	IDs    IDs

	// Plan sets these.
	way way
	ids []string
}

// IDs gives, for a principal that a filter names, every id that it has been stored under.
type IDs map[string][]string

func (ids IDs) of(name string) []string {
	if all := ids[name]; all != nil {
		return all
	}
	return []string{name}
}

// time is the column that the filter's times and its order go by.
func (f IntentFilter) time() string {
	if f.ByEffect {
		return `i.effect_at`
	}
	return `i.proposed_at`
}

// restrict adds the conditions on a row of intents named i.
func (f IntentFilter) restrict(q *query) {
	if len(f.States) > 0 {
		q.and(`i.state = ANY(?::text[])`, column(f.States, func(s *intent.State) string { return string(*s) }))
	}
	if f.Action != "" {
		q.and(`i.action LIKE ?`, like(f.Action))
	}
	if f.Resource != "" {
		q.and(`EXISTS (SELECT FROM unnest(i.resources) r WHERE r LIKE ?)`, like(f.Resource))
	}
	if f.Party != "" {
		q.and(`i.parties && ?::text[]`, f.IDs.of(f.Party))
	}
	if f.Approver != "" {
		q.and(`i.approvers <> '{}' AND i.approvers && ?::text[]`, f.IDs.of(f.Approver))
	}
	if f.Proposer != "" {
		q.and(`i.parties && ?::text[] AND i.proposer = ANY(?::text[])`, f.IDs.of(f.Proposer), f.IDs.of(f.Proposer))
	}
	if f.ByEffect {
		q.and(`i.effect_at IS NOT NULL`)
	}
	if f.Charged != nil {
		f.Charged.restrict(q)
	}
	if fields := q.nested(f.restrictFields); fields != "" {
		q.and(`EXISTS (SELECT FROM intent_fields w` + fields + ` AND (w.proposed_at, w.id) = (i.proposed_at, i.id) OFFSET 0)`)
	}
	if !f.Since.IsZero() {
		q.and(f.time()+` >= ?`, f.Since)
	}
	if !f.Until.IsZero() {
		q.and(f.time()+` < ?`, f.Until)
	}
	if f.MinAmount != nil {
		q.and(`i.amount >= ?`, *f.MinAmount)
	}
	if f.MaxAmount != nil {
		q.and(`i.amount <= ?`, *f.MaxAmount)
	}
	if f.Unit != "" {
		q.and(`i.unit = ?`, f.Unit)
	}
	if f.Viewer != nil {
		f.Viewer.restrict(q, f.IDs)
	}
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`)

// like turns a pattern into one for LIKE.
func like(pattern string) string { return likeEscapes.Replace(pattern) }
