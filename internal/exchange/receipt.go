package exchange

import (
	"bytes"
	"encoding/json"

	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/receipts"
)

// receiptOf holds only names from the bundle. The subject and every artefact lie in the detail.
func receiptOf(e run.Event, bundle string) receipts.Receipt {
	r := receipts.Receipt{Time: e.At, Actor: e.By}
	switch {
	case e.Opened != nil:
		r.Outcome, r.Subject, r.Bundle = "opened", e.Opened.Topology, bundle
	case e.Sent != nil:
		r.Outcome, r.Subject = "sent", e.Sent.Task
		if e.Sent.Outcome == "" {
			r.Outcome = "revised"
		}
	case e.Gathered != nil:
		r.Outcome, r.Subject = "gathered", e.Gathered.Task
	case e.Woke != nil:
		r.Outcome, r.Subject = "woke", e.Woke.Route
	case e.Refused != nil:
		r.Outcome, r.Subject, r.Reasons = "refused", e.Refused.Task, []string{string(e.Refused.Code)}
	case e.Halted != nil:
		r.Outcome, r.Subject = "halted", e.Halted.Bound
	}
	return r
}

// encode leaves summaries in the bytes that their digests cover.
func encode(e run.Event) json.RawMessage {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(e) // plain data, and summaries that have been parsed
	return bytes.TrimSpace(buf.Bytes())
}
