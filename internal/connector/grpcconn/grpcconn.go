// Package grpcconn is the connector for a user's own TargetService.
package grpcconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/grpc"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var outcomes = map[remitv1.ApplyOutcome]intent.Outcome{
	remitv1.ApplyOutcome_APPLY_OUTCOME_SUCCEEDED:  intent.OutcomeSucceeded,
	remitv1.ApplyOutcome_APPLY_OUTCOME_PROCESSING: intent.OutcomeProcessing,
	remitv1.ApplyOutcome_APPLY_OUTCOME_FAILED:     intent.OutcomeFailed,
	remitv1.ApplyOutcome_APPLY_OUTCOME_REFUSED:    intent.OutcomeRefused,
	remitv1.ApplyOutcome_APPLY_OUTCOME_RETRY:      intent.OutcomeRetry,
}

type grpcConnector struct {
	target  connector.Target
	config  *Target
	secrets connector.Secrets
	conns   connector.Latest[endpoint, *grpc.ClientConn]
}

func (c *grpcConnector) Close() { c.conns.Close() }

func (c *grpcConnector) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	call, ok := req.(*Request)
	if !ok {
		return connector.NotSent(fmt.Errorf("%w: it is not a gRPC request", connector.ErrBadRequest))
	}
	use := c.secrets.Use()
	response := &remitv1.ApplyResponse{}
	request := &remitv1.ApplyRequest{IntentId: env.IntentID, Action: env.Action, Attempt: int64(env.Attempt), Payload: call.Payload}
	err := c.call(ctx, use, env, remitv1.TargetService_Apply_FullMethodName, request, response)
	if failed, ok := errors.AsType[*callError](err); ok {
		return failed.reply(use)
	}
	if err != nil {
		return connector.NotSent(use.Error(err))
	}
	reply := connector.Unknown("the target answered with no outcome")
	reply.ServerError = true
	if outcome, ok := outcomes[response.GetOutcome()]; ok {
		reply.Reply = intent.Reply{Outcome: outcome, Message: "the target answered " + string(outcome)}
	}
	reply.RetryAfter = min(max(response.GetRetryAfter().AsDuration(), 0), connector.MaxRetryAfter)
	reply.Answered = true
	reply.Body = []byte(response.GetResult())
	return use.Conceal(reply)
}

func (c *grpcConnector) Read(ctx context.Context, env connector.Envelope, req connector.Request) (connector.Reply, error) {
	use := c.secrets.Use()
	response := &remitv1.ReadbackResponse{}
	request := &remitv1.ReadbackRequest{IntentId: env.IntentID, Action: env.Action}
	if rendered, ok := req.(*Request); ok {
		request.Payload = rendered.Payload
		request.PageToken = rendered.PageToken
	}
	if err := c.call(ctx, use, env, remitv1.TargetService_Readback_FullMethodName, request, response); err != nil {
		return connector.Reply{}, use.Error(err)
	}
	page := struct {
		Records       []json.RawMessage `json:"records"`
		NextPageToken string            `json:"next_page_token"`
	}{[]json.RawMessage{}, response.GetNextPageToken()}
	for _, record := range response.GetRecords() {
		page.Records = append(page.Records, json.RawMessage(record))
	}
	body, err := json.Marshal(page)
	if err != nil {
		return connector.Reply{}, errors.New("the target answered with a record that is not JSON")
	}
	return use.Conceal(connector.Reply{Reply: intent.Reply{Outcome: intent.OutcomeSucceeded, Message: "the target answered", Body: body}, Answered: true}), nil
}

func (c *grpcConnector) Fence(ctx context.Context, env connector.Envelope, req connector.Request) error {
	use := c.secrets.Use()
	request := &remitv1.FenceRequest{IntentId: env.IntentID, Action: env.Action, Attempt: int64(env.Attempt)}
	if rendered, ok := req.(*Request); ok {
		request.Payload = rendered.Payload
	}
	return use.Error(c.call(ctx, use, env, remitv1.TargetService_Fence_FullMethodName, request, &remitv1.FenceResponse{}))
}
