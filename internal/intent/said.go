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
	if r.Outcome == OutcomeSucceeded || r.Outcome == OutcomeProcessing {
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
