package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var undoTool = &sdk.Tool{
	Name: "remit_undo",
	Description: "Undo an intent that has SUCCEEDED, in the way that your operator declared for its action. " +
		"The undo is an intent of its own, which may need approval. At most one takes effect. " +
		"With no intent_id it changes nothing, and lists your latest intents that declare an undo.",
	Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	InputSchema: json.RawMessage(`{"type": "object", "additionalProperties": false, "properties": {
		"intent_id": {"type": "string", "description": "The intent to undo."},
		"idempotency_key": {"type": "string", "description": "Only to try again after an earlier undo ended without effect."},
		"purpose": {"type": "string", "description": "Optional. The default is that of the intent."},
		"note": {"type": "string", "description": "Optional. What a person who must approve this should know."}
	}}`),
}

type undoArguments struct {
	IntentID string `json:"intent_id"`
	Key      string `json:"idempotency_key"`
	Purpose  string `json:"purpose"`
	Note     string `json:"note"`
}

// maxUndoable is how many intents are offered to choose from.
const maxUndoable = 20

type undoable struct {
	IntentID string    `json:"intent_id"`
	Summary  string    `json:"summary"`
	Time     time.Time `json:"time"`
}

// listUndoable is for a model that was given a tool's own result, and so has not seen the intent's id.
func (c call) listUndoable(ctx context.Context) report {
	me, err := c.identity.GetCaller(ctx, &remitv1.GetCallerRequest{})
	if err != nil {
		return notStarted(err)
	}
	r := report{Next: "Nothing was undone. Your latest intents that declare an undo are under undoable, if you have any. Call again with the intent_id of one."}
	succeeded := &remitv1.ListIntentsRequest{Principal: me.GetPrincipal(), States: []remitv1.State{remitv1.State_STATE_SUCCEEDED}}
	_, _, err = c.search(ctx, succeeded, func(in *remitv1.Intent) bool {
		if c.tools.undoable[in.GetAction()] && in.GetUndoneBy() == "" {
			r.Undoable = append(r.Undoable, undoable{IntentID: in.GetId(), Summary: in.GetSummary(), Time: in.GetProposedAt().AsTime()})
		}
		return len(r.Undoable) == maxUndoable
	})
	if err != nil {
		return notStarted(err)
	}
	return r
}

// undo answers a call of undoTool.
func (c call) undo(ctx context.Context) report {
	args, err := readOwn[undoArguments](c.request.Params.Arguments)
	if err != nil {
		return notStarted(errors.New("give intent_id, and perhaps idempotency_key, purpose and note, each as a string"))
	}
	if args.IntentID == "" {
		return c.listUndoable(ctx)
	}
	resp, err := c.intents.Compensate(ctx, &remitv1.CompensateRequest{IntentId: args.IntentID, IdempotencyKey: args.Key, Purpose: args.Purpose, Note: args.Note})
	switch {
	case err == nil:
	case client.AsCallError(err).Refused():
		return notStarted(err)
	default:
		return failed("Outcome not known: the call may have reached Remit. Find out by sending the same arguments again.", err)
	}
	in := resp.GetIntent()
	t, _ := c.tools.byAction(in.GetAction())
	in = c.carryOn(ctx, t, in)
	r := reportOn(in)
	if !client.Final(in) && in.GetExecutor() == "" && t.mayExecute() {
		r.Next = "Not done yet: the undo is proposed, but nobody has asked for it to be carried out. Send the same arguments again."
	}
	return r
}
