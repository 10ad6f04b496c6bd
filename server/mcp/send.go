package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var sendTool = &sdk.Tool{
	Name: "remit_send",
	Description: "Answer a task that you claimed or gathered: give its result, hand out slots, or send other tasks back. " +
		"The task's may_send says which of these it allows. It is admitted whole or refused. Sending with the same ticket again never counts twice.",
	Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	InputSchema: json.RawMessage(`{"type": "object", "required": ["ticket"], "additionalProperties": false, "properties": {
		"ticket": {"type": "string", "description": "As it came with the task."},
		"summary": {"type": "object", "additionalProperties": true, "description": "The result. It must fit may_send.result.summary_schema."},
		"body": {"type": "string", "description": "Optional. Longer text that goes with the result, up to may_send.result.max_body_bytes."},
		"outcome": {"type": "string", "enum": ["done", "failed", "abstain"],
			"description": "The default is done. With failed you use up one try, and with abstain you end the task without a view. Neither needs a summary."},
		"slots": {"type": "array", "description": "Optional. Pieces of work to hand out, best first.",
			"items": {"type": "object", "required": ["to", "summary"], "additionalProperties": false, "properties": {
				"to": {"type": "string", "description": "A task under may_send.slots. To award the slot to one of its owners, write task/owner."},
				"slot": {"type": "string", "description": "Optional. A name for it. The default is its number."},
				"summary": {"type": "object", "additionalProperties": true, "description": "The work. It must fit that task's summary_schema."},
				"body": {"type": "string", "description": "Optional."},
				"estimate": {"type": "integer", "minimum": 0, "description": "Optional. The tokens that it is expected to use."}
			}}},
		"revisions": {"type": "array", "description": "Optional, in place of a result and slots. Results to send back.",
			"items": {"type": "object", "required": ["to", "summary"], "additionalProperties": false, "properties": {
				"to": {"type": "string", "description": "A task under may_send.revisions."},
				"slot": {"type": "string", "description": "Which of its slots, if it has any."},
				"summary": {"type": "object", "additionalProperties": true, "description": "What to change. It must fit that task's summary_schema."},
				"body": {"type": "string", "description": "Optional."}
			}}},
		"cost": {"type": "object", "description": "Optional. What the work took, if you know.", "additionalProperties": false, "properties": {
			"tokens_in": {"type": "integer", "minimum": 0},
			"tokens_out": {"type": "integer", "minimum": 0},
			"model": {"type": "string"}
		}}
	}}`),
}

type sendArguments struct {
	Ticket    string           `json:"ticket"`
	Summary   *structpb.Struct `json:"summary"`
	Body      string           `json:"body"`
	Outcome   string           `json:"outcome"`
	Slots     []itemArguments  `json:"slots"`
	Revisions []itemArguments  `json:"revisions"`
	Cost      *remitv1.Cost    `json:"cost"`
}

type itemArguments struct {
	To       string           `json:"to"`
	Slot     string           `json:"slot"`
	Summary  *structpb.Struct `json:"summary"`
	Body     string           `json:"body"`
	Estimate int64            `json:"estimate"`
}

// send answers a call of sendTool.
func (c call) send(ctx context.Context) report {
	request, err := c.readSend()
	if err != nil {
		return notStarted(err)
	}
	sent, err := c.exchange.Send(ctx, request)
	switch {
	case err == nil:
		return c.reportOnSent(request, sent)
	case client.AsCallError(err).Reason == string(run.KeyReused):
		return report{
			Next: fmt.Sprintf("This call changed nothing, because you have already sent something else for this go at the task. That was admitted, and stands. "+
				"Do not send it again. %s shows where the task is.", c.nameOf(getRunTool)),
			isError: true,
		}
	}
	return unanswered(err, "It is not known whether this was admitted. Find out by sending the same arguments again, with the same ticket: that never counts twice.")
}

func (c call) readSend() (*remitv1.SendRequest, error) {
	args, err := readExactly[sendArguments](c.request.Params.Arguments)
	if err != nil {
		return nil, err
	}
	t, err := parseTicket(args.Ticket)
	if err != nil {
		return nil, err
	}
	items, err := args.items()
	if err != nil {
		return nil, err
	}
	key := t.key(len(args.Revisions) > 0)
	return &remitv1.SendRequest{Run: t.run(), Task: t.task, Basis: t.basis, Lease: t.lease, Turn: t.turn, IdempotencyKey: key, Items: items}, nil
}

// items puts the result last, so that the number in a refusal is an item's place in its own list.
func (a sendArguments) items() (items []*remitv1.Item, err error) {
	for _, it := range slices.Concat(a.Slots, a.Revisions) {
		if it.To == "" {
			return nil, errors.New("each slot and each revision needs to") // without it, it would pass for the result
		}
		items = append(items, &remitv1.Item{To: it.To, Slot: it.Slot, Summary: it.Summary, Body: []byte(it.Body), Estimate: it.Estimate})
	}
	outcome := a.Outcome
	if outcome == "done" {
		outcome = "" // a repeat may spell the default out
	}
	if a.Summary != nil || a.Body != "" || outcome != "" {
		items = append(items, &remitv1.Item{Outcome: outcome, Summary: a.Summary, Body: []byte(a.Body)})
	}
	if len(items) == 0 {
		return nil, errors.New("give a summary, slots, revisions, or the outcome failed or abstain")
	}
	items[len(items)-1].Cost = a.Cost
	return items, nil
}

func (c call) reportOnSent(request *remitv1.SendRequest, sent *remitv1.SendResponse) report {
	r := report{State: "ADMITTED", Next: "It was admitted. Do not send it again."}
	r.place = place{Run: request.GetRun(), Task: request.GetTask()}
	r.Skipped = gapsOf(sent.GetSkipped())
	for _, m := range sent.GetMessages() {
		admitted := messageOf(m)
		admitted.Summary = nil // the model has just written it
		r.Sent = append(r.Sent, admitted)
	}
	switch {
	case slices.ContainsFunc(r.Sent, func(m message) bool { return m.Outcome == "failed" }):
		r.Next += " That used up one try. If the task has another, it comes with a new ticket."
	case slices.ContainsFunc(r.Sent, func(m message) bool { return m.Role == "revision" }):
		r.Next += " Your task comes back, with a new ticket, once that work is redone."
	case !slices.ContainsFunc(r.Sent, func(m message) bool { return m.Role == "result" }):
		r.Next += " If your task works in waves, it comes back with a new ticket once these slots are over."
	}
	if len(r.Skipped) > 0 {
		r.Next += " The slots under skipped did not fit, and will not be done."
	}
	r.Next += fmt.Sprintf(" For more work, call %s.", c.nameOf(claimTool))
	return r
}
