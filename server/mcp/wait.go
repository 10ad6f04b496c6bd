package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/ids"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const (
	// UsualWait ends before the 5 seconds after which some clients give a call up and have the model repeat it.
	UsualWait = 4 * time.Second
	maxWait   = 10 * time.Minute
	// maxWaitSeconds is the most that a model may ask for.
	maxWaitSeconds = 50
)

// ParseWait reads how long a client lets a call take.
func ParseWait(text string) (time.Duration, error) {
	wait, err := time.ParseDuration(text)
	if err != nil || wait <= 0 || wait > maxWait {
		return 0, fmt.Errorf("%.40q is not a time such as 30s, above zero and at most %.0fm", text, maxWait.Minutes())
	}
	return wait, nil
}

var waitTool = &sdk.Tool{
	Name:        "remit_wait",
	Description: "Follow an intent or a batch that another tool returned, until it is final or the time is up. It changes nothing, so call it as often as you like.",
	Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
	InputSchema: json.RawMessage(fmt.Sprintf(`{"type": "object", "required": ["intent_id"], "additionalProperties": false, "properties": {
		"intent_id": {"type": "string", "description": "An intent_id, or a batch_id."},
		"seconds": {"type": "number", "minimum": 0, "maximum": %d, "description": "How long to wait at most. Leave it out if a call has ever timed out."}
	}}`, maxWaitSeconds)),
}

type waitArguments struct {
	IntentID string   `json:"intent_id"`
	Seconds  *float64 `json:"seconds"`
}

// waitFor lets the call take as long as the model has asked, if it has.
func (c *call) waitFor(seconds *float64) error {
	if seconds == nil {
		return nil
	}
	if *seconds < 0 || *seconds > maxWaitSeconds {
		return fmt.Errorf("seconds must be from 0 to %d", maxWaitSeconds)
	}
	c.answerBy = time.Now().Add(time.Duration(*seconds * float64(time.Second)))
	return nil
}

// follow answers a call of waitTool.
func (c call) follow(ctx context.Context) report {
	args, err := readOwn[waitArguments](c.request.Params.Arguments)
	if err != nil || args.IntentID == "" || c.waitFor(args.Seconds) != nil {
		return notFollowed(fmt.Errorf("give intent_id, and perhaps seconds from 0 to %d", maxWaitSeconds))
	}
	if ids.IsBatch(args.IntentID) {
		return c.followBatch(ctx, args.IntentID)
	}
	in, err := c.get(ctx, args.IntentID)
	if err != nil {
		return notFollowed(err)
	}
	if !client.Final(in) {
		in = c.watch(ctx, in)
	}
	tools, _ := c.api.tools(ctx) // without them, the usual advice stands
	t, _ := tools.byAction(in.GetAction())
	return t.reportOn(in)
}

// watch returns the intent as last seen, once it is final or the stream has ended for any reason.
func (c call) watch(ctx context.Context, in *remitv1.Intent) *remitv1.Intent {
	watching, cancel := context.WithDeadline(ctx, c.answerBy)
	defer cancel()
	// The stream is cut off at any moment, so it must not be what takes a reply that can be had only once.
	stream, err := c.intents.WatchIntents(watching, &remitv1.WatchIntentsRequest{IntentIds: []string{in.GetId()}, LeaveReply: true})
	for err == nil && !client.Final(in) {
		var update *remitv1.WatchIntentsResponse
		update, err = stream.Recv()
		if err == nil {
			in = update.GetIntent()
		}
	}
	return c.carryOn(ctx, tool{}, in)
}
