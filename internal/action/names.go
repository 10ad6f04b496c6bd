package action

import "github.com/remit/remit/policy"

// The names that expressions see.
const (
	nameParams     = "params"
	nameFacts      = "facts"
	nameIntentID   = "intent_id"
	nameProposedAt = "proposed_at"
	nameResponse   = "response"
	nameRecord     = "record"
	nameAttempt    = "attempt"
	nameResult     = "result"
)

var (
	emptyScope   *policy.Scope
	withoutFacts = emptyScope.With(nameFacts, map[string]any{})
)
