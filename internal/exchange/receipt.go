package exchange

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/receipts"
)

// actorOf is the key under which a context holds how one principal signed in.
type actorOf string

// WithActor says how the caller signed in, for the receipts of its events and for those who judge its results as
// evidence. A run decides nothing by it.
func WithActor(ctx context.Context, principal string, actor authority.Actor) context.Context {
	return context.WithValue(ctx, actorOf(principal), actor)
}

func actorIn(ctx context.Context, principal string) authority.Actor {
	actor, _ := ctx.Value(actorOf(principal)).(authority.Actor)
	return actor
}

// receiptOf holds only names from the bundle. The subject and every artefact lie in the detail.
func receiptOf(ctx context.Context, e run.Event, bundle string) receipts.Receipt {
	r := receipts.Receipt{Time: e.At, Actor: e.By, Credential: actorIn(ctx, e.By).Credential()}
	switch {
	case e.Opened != nil:
		r.Outcome = "opened"
		r.Subject = e.Opened.Topology
		r.Bundle = bundle
	case e.Sent != nil:
		r.Outcome = "sent"
		r.Subject = e.Sent.Task
		if e.Sent.Intent != "" {
			r.Outcome = "settled"
		} else if e.Sent.Outcome == "" && e.Sent.Wave == 0 {
			r.Outcome = "revised"
		}
	case e.Gathered != nil:
		r.Outcome = "gathered"
		r.Subject = e.Gathered.Task
	case e.Woke != nil:
		r.Outcome = "woke"
		r.Subject = e.Woke.Route
	case e.Refused != nil:
		r.Outcome = "refused"
		r.Subject = e.Refused.Task
		r.Reasons = []string{string(e.Refused.Code)}
	case e.Halted != nil:
		r.Outcome = "halted"
		r.Subject = e.Halted.Bound
	case e.Cancelled != nil:
		r.Outcome = "cancelled"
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
