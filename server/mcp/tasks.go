package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var tasksTool = &sdk.Tool{
	Name: "remit_tasks",
	Description: "Start here to work in a team. It lists the topologies that you take part in, what you may do in each, and your tasks that are ready. " +
		"A topology declares a team's tasks, and a run is one pass through it about one subject.",
	Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
	InputSchema: json.RawMessage(`{"type": "object", "additionalProperties": false, "properties": {
		"topology": {"type": "string", "description": "Optional. Only this one."}
	}}`),
}

type tasksArguments struct {
	Topology string `json:"topology"`
}

const (
	// maxReady is how many ready tasks a report lists, and maxTasks how many of a topology's or a run's.
	maxReady = 20
	maxTasks = 200
)

type part struct {
	Topology string             `json:"topology"`
	MayOpen  bool               `json:"may_open,omitempty"`
	Tasks    []*remitv1.OwnTask `json:"tasks,omitempty"`
	Unlisted int                `json:"unlisted,omitempty"`
	Routes   []string           `json:"may_wake,omitempty"`
}

type readyTask struct {
	place
	Deadline    time.Time `json:"deadline,omitzero"`
	LeasedBy    string    `json:"leased_by,omitempty"`
	LeasedUntil time.Time `json:"leased_until,omitzero"`
}

// listTasks answers a call of tasksTool.
func (c call) listTasks(ctx context.Context) report {
	args, err := readExactly[tasksArguments](c.request.Params.Arguments)
	if err != nil {
		return notRead(err)
	}
	page, err := c.exchange.ListTasks(ctx, &remitv1.ListTasksRequest{Topology: args.Topology, PageSize: maxReady})
	if err != nil {
		return notRead(err)
	}
	r := report{State: "LISTED", Next: fmt.Sprintf("Your oldest ready tasks are under ready, except those that are effects. If you own tasks, call %s to take the next of any kind. "+
		"If one is leased by you and the answer to that claim never came, call %s for it.", c.nameOf(claimTool), c.nameOf(gatherTool))}
	if page.GetNextPageToken() != "" {
		r.Next += " More may be ready than are listed."
	}
	for _, p := range c.tools.parts {
		if args.Topology == "" || args.Topology == p.GetTopology() {
			listed := p.GetTasks()[:min(len(p.GetTasks()), maxTasks)]
			r.Parts = append(r.Parts, part{Topology: p.GetTopology(), MayOpen: p.GetMayOpen(), Tasks: listed, Unlisted: len(p.GetTasks()) - len(listed), Routes: p.GetRoutes()})
		}
	}
	for _, t := range page.GetTasks() {
		r.Ready = append(r.Ready, readyTask{
			place:       place{Run: t.GetRun(), Topology: t.GetTopology(), Subject: t.GetSubject(), Task: t.GetTask(), Slot: t.GetSlot()},
			Deadline:    timeOf(t.GetDeadline()),
			LeasedBy:    t.GetLeasedBy(),
			LeasedUntil: timeOf(t.GetLeasedUntil()),
		})
	}
	return r
}
