package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const maxWaitSeconds = 50

var waitTool = &sdk.Tool{
	Name:        "remit_wait",
	Description: "Follow an intent that another tool returned, until it is final or the time is up. It changes nothing, so call it as often as you like.",
	Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
	InputSchema: json.RawMessage(fmt.Sprintf(`{"type": "object", "required": ["intent_id"], "additionalProperties": false, "properties": {
		"intent_id": {"type": "string"},
		"seconds": {"type": "number", "minimum": 0, "maximum": %d, "description": "How long to wait at most. The default is %.0f."}
	}}`, maxWaitSeconds, usualWait.Seconds())),
}

func (a api) wait(ctx context.Context, arguments json.RawMessage) report {
	args := struct {
		IntentID string  `json:"intent_id"`
		Seconds  float64 `json:"seconds"`
	}{Seconds: usualWait.Seconds()}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&args) != nil || args.IntentID == "" || args.Seconds < 0 || args.Seconds > maxWaitSeconds {
		return notFollowed(fmt.Errorf("give intent_id, and perhaps seconds from 0 to %d", maxWaitSeconds))
	}
	resp, err := a.intents.GetIntent(ctx, &remitv1.GetIntentRequest{IntentId: args.IntentID})
	if err != nil {
		return notFollowed(err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(args.Seconds*float64(time.Second)))
	defer cancel()
	return reportOn(a.follow(ctx, resp.GetIntent()))
}

// follow returns the intent as last seen, once it is final or the stream has ended for any reason.
func (a api) follow(ctx context.Context, in *remitv1.Intent) *remitv1.Intent {
	stream, err := a.intents.WatchIntents(ctx, &remitv1.WatchIntentsRequest{IntentIds: []string{in.GetId()}})
	for err == nil && !client.Final(in) {
		var update *remitv1.WatchIntentsResponse
		update, err = stream.Recv()
		if err == nil {
			in = update.GetIntent()
		}
	}
	return in
}
