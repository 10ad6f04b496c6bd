package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// call is one tools/call.
type call struct {
	api
	request *sdk.CallToolRequest
	tools   toolList
	// answerBy is when the caller is told to come back, if its intent is not at rest by then.
	answerBy time.Time
}

// act answers a call of t, which is one of the caller's tools.
func (c call) act(ctx context.Context, t tool) report {
	p, err := t.proposal(c.request.Params.Arguments)
	if err != nil {
		return notStarted(err)
	}
	switch {
	case p.GetIdempotencyKey() != "":
	case t.action.GetReadOnly():
		p.IdempotencyKey = "mcp/" + rand.Text() // a read wants a fresh answer
	default:
		var earlier *remitv1.Intent
		earlier, p.IdempotencyKey, err = c.place(ctx, t, p)
		if err != nil {
			return notStarted(err)
		}
		if earlier != nil {
			return reportOn(c.carryOn(ctx, t, earlier)).joined(t.argument(keyArgument))
		}
	}
	in, err := c.submit(ctx, t, p)
	switch {
	case err == nil:
		return t.reportOn(in)
	case client.AsCallError(err).Refused():
		return notStarted(err)
	}
	return inDoubt(err, t.argument(keyArgument), p.GetIdempotencyKey())
}

func (c call) submit(ctx context.Context, t tool, p *remitv1.Proposal) (*remitv1.Intent, error) {
	if t.mayExecute() {
		return c.execute(ctx, t, &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_Proposal{Proposal: p}})
	}
	resp, err := c.intents.Propose(ctx, &remitv1.ProposeRequest{Proposal: p})
	if err != nil {
		return nil, err
	}
	return c.carryOn(ctx, t, resp.GetIntent()), nil
}

// carryOn takes an intent that exists as far as this caller can, and waits as a first call does. If it
// cannot, the intent as last seen is still the true answer.
func (c call) carryOn(ctx context.Context, t tool, in *remitv1.Intent) *remitv1.Intent {
	later := in
	var err error
	switch {
	case in.GetState() == remitv1.State_STATE_SUCCEEDED, in.GetState() == remitv1.State_STATE_FAILED:
		later, err = c.get(ctx, in.GetId()) // only this gives a reply that waits, and counts as telling the caller
	case !client.Final(in) && t.mayExecute():
		later, err = c.execute(ctx, t, &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_IntentId{IntentId: in.GetId()}})
	}
	if err != nil {
		return in
	}
	return later
}

func (c call) get(ctx context.Context, id string) (*remitv1.Intent, error) {
	resp, err := c.intents.GetIntent(ctx, &remitv1.GetIntentRequest{IntentId: id, ToolResult: true})
	return resp.GetIntent(), err
}

func (c call) execute(ctx context.Context, t tool, req *remitv1.ExecuteRequest) (*remitv1.Intent, error) {
	req.Wait = c.timeLeft()
	req.ToolResult = true
	if !t.action.GetPassthrough() {
		resp, err := c.intents.Execute(ctx, req)
		return resp.GetIntent(), err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, err := c.intents.StreamExecute(ctx, &remitv1.StreamExecuteRequest{Execute: req})
	if err != nil {
		return nil, err
	}
	for {
		message, err := stream.Recv()
		if err != nil || message.GetIntent() != nil {
			return message.GetIntent(), err
		}
		c.passOn(ctx, message.GetNotice())
	}
}

// passOn gives the client what a tool says while it works. A notice that is lost changes nothing.
//
//nolint:staticcheck // tools still log, and clients still listen
func (c call) passOn(ctx context.Context, notice *remitv1.Notice) {
	params := []byte(notice.GetParams())
	switch notice.GetKind() {
	case "progress":
		var progress sdk.ProgressNotificationParams
		if token := c.request.Params.GetProgressToken(); token != nil && json.Unmarshal(params, &progress) == nil {
			progress.ProgressToken = token
			_ = c.request.Session.NotifyProgress(ctx, &progress)
		}
	case "log":
		var message sdk.LoggingMessageParams
		if json.Unmarshal(params, &message) == nil {
			_ = c.request.Session.Log(ctx, &message)
		}
	}
}
