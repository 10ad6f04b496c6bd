package server

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/refusal"
)

// refuseRounding finds a number in a JSON request that would change when it became a double. Once the
// request is a message, nothing shows that it was another.
func refuseRounding(body []byte) error {
	// The gateway reads the first value alone, and says what is wrong with one that is not valid.
	var first json.RawMessage
	if json.NewDecoder(bytes.NewReader(body)).Decode(&first) != nil {
		return nil //nolint:nilerr // see above
	}
	altered := canonical.FirstAltered(first, func(number json.Number) bool {
		// A long whole number is exact in an int64 field, and is refused later anywhere else.
		_, faithful := canonical.Double(number)
		return faithful || !strings.ContainsAny(string(number), ".eE")
	})
	if altered == nil {
		return nil
	}
	message := "the number would be rounded; send it as a string"
	if altered.Number == "" {
		message = "it is given twice; keep one"
	}
	err := refusal.InvalidField(strings.TrimPrefix(altered.Field(), "proposal."), "%s", message)
	if slices.Contains(altered.Path, ".params") {
		err.Code = refusal.InvalidParams
	}
	return err
}
