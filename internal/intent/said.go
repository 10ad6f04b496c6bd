package intent

import (
	"cmp"
	"encoding/json"
	"strings"
)

// maxSaid bounds a target's words about an error, in bytes. The receipt keeps more of the reply.
const maxSaid = 4 << 10

// Words is what the target said about an error, as text. It is empty for a reply that is none.
func (r Reply) Words() string {
	const lowestErrorStatus = 300
	// An answer whose meaning is unclear need not be an error.
	unclear := r.Outcome == OutcomeUnknown && r.Status < lowestErrorStatus && r.Said == "" && !r.ReportedError
	if r.Outcome == OutcomeSucceeded || r.Outcome == OutcomeProcessing || unclear {
		return ""
	}
	var text string
	if json.Unmarshal(r.Body, &text) != nil {
		text = string(r.Body)
	}
	text = strings.TrimSpace(cmp.Or(r.Said, text))
	if len(text) > maxSaid {
		text = text[:maxSaid] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
