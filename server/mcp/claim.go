package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/durationpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// A model cannot extend a lease while it thinks. The first lease is short all the same, because the answer
// to a claim may never arrive. A model that asks for more has shown that it did.
const (
	firstLease       = time.Minute
	usualExtension   = 10 * time.Minute
	longestExtension = time.Hour
)

var claimTool = &sdk.Tool{
	Name: "remit_claim",
	Description: "Take the next task that is ready for you, in any run of a topology, and get its inputs and what to send. " +
		"Other workers are kept from it for a minute, which you can extend. Finish one task before you claim the next.",
	InputSchema: json.RawMessage(`{"type": "object", "additionalProperties": false, "properties": {
		"topology": {"type": "string", "description": "Optional if you own tasks in only one topology."},
		"task": {"type": "string", "description": "Optional. The default is any of your tasks."},
		` + secondsSchema + `
	}}`),
}

type claimArguments struct {
	Topology string   `json:"topology"`
	Task     string   `json:"task"`
	Seconds  *float64 `json:"seconds"`
}

// claim answers a call of claimTool.
func (c call) claim(ctx context.Context) report {
	args, err := readExactly[claimArguments](c.request.Params.Arguments)
	if err != nil {
		return notStarted(err)
	}
	if err := c.waitFor(args.Seconds); err != nil {
		return notStarted(err)
	}
	topology, err := c.topologyOr(args.Topology, ownsTasks)
	if err != nil {
		return notStarted(err)
	}
	claimed, err := c.exchange.ClaimTask(ctx, &remitv1.ClaimTaskRequest{Topology: topology, Task: args.Task, Wait: c.timeLeft(), Lease: durationpb.New(firstLease)})
	if err != nil {
		return unanswered(err, "You were given no task. If Remit set one aside for you, it can be claimed again within a minute. Call again.")
	}
	if claimed.GetRun() == "" {
		return report{State: "NO_TASK", Next: "No task is free for you now. Call again to go on waiting."}
	}
	r := c.reportOnGather(claimed.GetRun(), claimed.GetTask(), claimed.GetInputs(), claimed.GetLease())
	r.LeasedUntil = timeOf(claimed.GetLeasedUntil())
	if r.Ticket != "" {
		r.Next += fmt.Sprintf(" If that may take more than a minute, first call %s with the ticket.", c.nameOf(extendTool))
	}
	return r
}

// topologyOr gives the topology that was named, or else the only one in which the caller has such a part.
func (c call) topologyOr(named string, fits func(*remitv1.Part) bool) (string, error) {
	if named != "" {
		return named, nil
	}
	var fitting []string
	for _, part := range c.tools.parts {
		if fits(part) {
			fitting = append(fitting, part.GetTopology())
		}
	}
	if len(fitting) != 1 {
		return "", fmt.Errorf("give topology; %s lists yours", c.nameOf(tasksTool))
	}
	return fitting[0], nil
}

var extendTool = &sdk.Tool{
	Name:        "remit_extend",
	Description: "Keep a task that you claimed for longer, or give it back so that another worker can take it. Neither moves the task's deadline.",
	Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	InputSchema: json.RawMessage(fmt.Sprintf(`{"type": "object", "required": ["ticket"], "additionalProperties": false, "properties": {
		"ticket": {"type": "string", "description": "As it came with the claim."},
		"minutes": {"type": "integer", "minimum": 1, "maximum": %.0f, "description": "Optional. How long from now. The default is %.0f."},
		"release": {"type": "boolean", "description": "Optional. Give the task back. That uses up no try."}
	}}`, longestExtension.Minutes(), usualExtension.Minutes())),
}

type extendArguments struct {
	Ticket  string `json:"ticket"`
	Minutes *int   `json:"minutes"`
	Release bool   `json:"release"`
}

// extend answers a call of extendTool.
func (c call) extend(ctx context.Context) report {
	request, err := c.readExtension()
	if err != nil {
		return notStarted(err)
	}
	resp, err := c.exchange.ExtendLease(ctx, request)
	if err != nil {
		return unanswered(err, "It is not known whether the lease was changed. Send the same arguments again.")
	}
	if request.GetRelease() {
		return report{State: "RELEASED", Next: "You no longer hold the task. Send nothing with this ticket."}
	}
	r := report{State: "EXTENDED", Next: "No other claim gets the task before leased_until. Go on with the same ticket."}
	r.LeasedUntil = timeOf(resp.GetLeasedUntil())
	return r
}

func (c call) readExtension() (*remitv1.ExtendLeaseRequest, error) {
	args, err := readExactly[extendArguments](c.request.Params.Arguments)
	if err != nil {
		return nil, err
	}
	t, err := parseTicket(args.Ticket)
	switch {
	case err != nil:
		return nil, err
	case t.lease == "":
		return nil, errors.New("you gathered this task and did not claim it, so there is no lease; you can send without one")
	case args.Release:
		return &remitv1.ExtendLeaseRequest{Lease: t.lease, Release: true}, nil
	case args.Minutes == nil:
		return &remitv1.ExtendLeaseRequest{Lease: t.lease, Duration: durationpb.New(usualExtension)}, nil
	case *args.Minutes < 1 || *args.Minutes > int(longestExtension.Minutes()):
		return nil, fmt.Errorf("minutes must be from 1 to %.0f", longestExtension.Minutes())
	}
	return &remitv1.ExtendLeaseRequest{Lease: t.lease, Duration: durationpb.New(time.Duration(*args.Minutes) * time.Minute)}, nil
}
