package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// usualWait ends well inside the minute after which most clients give a call up.
const usualWait = 25 * time.Second

// act answers a call of t, which is one of the caller's tools.
func (a api) act(ctx context.Context, t tool, tools []tool, arguments json.RawMessage) report {
	p, err := t.proposal(arguments)
	if err != nil {
		return notStarted(err)
	}
	switch {
	case p.GetIdempotencyKey() != "":
	case t.action.GetReadOnly():
		p.IdempotencyKey = "mcp/" + rand.Text() // a read wants a fresh answer
	default:
		var earlier *remitv1.Intent
		earlier, p.IdempotencyKey, err = a.place(ctx, p, tools)
		if err != nil {
			return notStarted(err)
		}
		if earlier != nil {
			return reportOn(a.join(ctx, t, earlier)).joined(t.argument(keyArgument))
		}
	}
	in, err := a.submit(ctx, t, p)
	switch {
	case err == nil:
		return reportOn(in)
	case client.AsCallError(err).Refused():
		return notStarted(err)
	}
	return inDoubt(err, t.argument(keyArgument), p.GetIdempotencyKey())
}

func (a api) submit(ctx context.Context, t tool, p *remitv1.Proposal) (*remitv1.Intent, error) {
	if !t.mayExecute() {
		resp, err := a.intents.Propose(ctx, &remitv1.ProposeRequest{Proposal: p})
		return resp.GetIntent(), err
	}
	resp, err := a.intents.Execute(ctx, &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_Proposal{Proposal: p}, Wait: durationpb.New(usualWait)})
	return resp.GetIntent(), err
}

// join waits for an earlier intent as its own call did. If it cannot, the intent as last seen is still the true answer.
func (a api) join(ctx context.Context, t tool, in *remitv1.Intent) *remitv1.Intent {
	if client.Final(in) || !t.mayExecute() {
		return in
	}
	resp, err := a.intents.Execute(ctx, &remitv1.ExecuteRequest{Subject: &remitv1.ExecuteRequest_IntentId{IntentId: in.GetId()}, Wait: durationpb.New(usualWait)})
	if err != nil {
		return in
	}
	return resp.GetIntent()
}
