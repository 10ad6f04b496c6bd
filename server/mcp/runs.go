package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var openRunTool = &sdk.Tool{
	Name:        "remit_open_run",
	Description: "Start a run of a topology about one subject, so that its tasks can be done. Sending the same arguments again gives the same run.",
	Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	InputSchema: json.RawMessage(`{"type": "object", "required": ["subject"], "additionalProperties": false, "properties": {
		"topology": {"type": "string", "description": "Optional if you may open runs of only one topology."},
		"subject": {"type": "string", "description": "What the run is about, such as an invoice's number. An action that cites the run must be about exactly this."},
		"idempotency_key": {"type": "string", "description": "Only to open a further run about the same subject. Keep it when you retry."}
	}}`),
}

type openArguments struct {
	Topology string `json:"topology"`
	Subject  string `json:"subject"`
	Key      string `json:"idempotency_key"`
}

// openRun answers a call of openRunTool.
func (c call) openRun(ctx context.Context) report {
	args, err := readExactly[openArguments](c.request.Params.Arguments)
	if err != nil {
		return notStarted(err)
	}
	args.Topology, err = c.topologyOr(args.Topology, (*remitv1.Part).GetMayOpen)
	if err != nil {
		return notStarted(err)
	}
	if args.Key == "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", args.Topology, args.Subject))
		args.Key = fmt.Sprintf("mcp/%x", sum[:16])
	}
	opened, err := c.exchange.OpenRun(ctx, &remitv1.OpenRunRequest{Topology: args.Topology, Subject: args.Subject, IdempotencyKey: args.Key})
	if err != nil {
		return unanswered(err, "It is not known whether the run was opened. Send the same arguments again: that never opens a second one.")
	}
	// A repeat may come long after the run has ended, so only the run can say that it is open.
	r := c.reportOnRun(ctx, opened.GetRun())
	r.Next = "The run exists. If you asked for it before, this is that run, and only a new idempotency_key opens another. " + r.Next
	r.isError = false
	return r
}

var getRunTool = &sdk.Tool{
	Name:        "remit_get_run",
	Description: "See where a run stands: its tasks and routes, and the handles of the results that you may read or cite.",
	Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
	InputSchema: json.RawMessage(`{"type": "object", "required": ["run"], "additionalProperties": false, "properties": {
		"run": {"type": "string", "description": "The run's id."}
	}}`),
}

type runArguments struct {
	Run string `json:"run"`
}

// getRun answers a call of getRunTool.
func (c call) getRun(ctx context.Context) report {
	args, err := readExactly[runArguments](c.request.Params.Arguments)
	if err != nil {
		return notRead(err)
	}
	return c.reportOnRun(ctx, args.Run)
}

type taskStatus struct {
	Task   string   `json:"task"`
	Slot   string   `json:"slot,omitempty"`
	State  string   `json:"state"`
	Owners []string `json:"owners"`
	Handle string   `json:"handle,omitempty"`
}

type routeStatus struct {
	Route string `json:"route"`
	Awake bool   `json:"awake"`
}

var runAdvice = map[remitv1.RunState]string{
	remitv1.RunState_RUN_STATE_OPEN:      "The run is open, and its tasks' owners can work in it.",
	remitv1.RunState_RUN_STATE_DONE:      "The run has its result. That does not say that an action which cites it has happened.",
	remitv1.RunState_RUN_STATE_FAILED:    "The run has failed, and gives no evidence. That undoes no effect.",
	remitv1.RunState_RUN_STATE_HALTED:    "The run was halted at a limit, and gives no evidence. That undoes no effect.",
	remitv1.RunState_RUN_STATE_CANCELLED: "The run was cancelled, and gives no evidence. That undoes no effect.",
}

func runStateName(state remitv1.RunState) string {
	return strings.TrimPrefix(state.String(), "RUN_STATE_")
}

func (c call) reportOnRun(ctx context.Context, id string) report {
	run, err := c.exchange.GetRun(ctx, &remitv1.GetRunRequest{Run: id})
	if err != nil {
		r := failed("Where the run stands could not be read. The reasons say why.", err)
		r.Run = id
		return r
	}
	r := report{State: runStateName(run.GetState()), Next: runAdvice[run.GetState()]}
	r.place = place{Run: id, Topology: run.GetTopology(), Subject: run.GetSubject()}
	r.OpenedAt = timeOf(run.GetOpenedAt())
	r.Deadline = timeOf(run.GetDeadline())
	if run.GetReason() != "" {
		r.Reasons = []reason{{Message: run.GetReason()}}
	}
	results := citable{}
	for _, t := range run.GetTasks() {
		if t.GetState() == "done" && t.GetHandle() != "" {
			results.add(t.GetTask(), t.GetHandle())
		}
		if len(r.Tasks) < maxTasks {
			r.Tasks = append(r.Tasks, taskStatus{Task: t.GetTask(), Slot: t.GetSlot(), State: t.GetState(), Owners: t.GetOwners(), Handle: t.GetHandle()})
		}
	}
	r.Unlisted = len(run.GetTasks()) - len(r.Tasks)
	for _, route := range run.GetRoutes() {
		r.Routes = append(r.Routes, routeStatus{Route: route.GetRoute(), Awake: route.GetAwake()})
	}
	if run.GetState() == remitv1.RunState_RUN_STATE_OPEN || run.GetState() == remitv1.RunState_RUN_STATE_DONE {
		r.Evidence = c.tools.evidenceFrom(run.GetTopology(), results)
	}
	return r
}

var wakeTool = &sdk.Tool{
	Name:        "remit_wake",
	Description: "Wake a route of a run, so that its dormant tasks are done too. Whatever went ahead without them is superseded. A route never goes back to sleep.",
	Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	InputSchema: json.RawMessage(`{"type": "object", "required": ["run", "route"], "additionalProperties": false, "properties": {
		"run": {"type": "string", "description": "The run's id."},
		"route": {"type": "string", "description": "One that you may wake."},
		"reason": {"type": "string", "description": "Optional. Why, for the record."}
	}}`),
}

type wakeArguments struct {
	Run    string `json:"run"`
	Route  string `json:"route"`
	Reason string `json:"reason"`
}

// wake answers a call of wakeTool.
func (c call) wake(ctx context.Context) report {
	args, err := readExactly[wakeArguments](c.request.Params.Arguments)
	if err != nil {
		return notStarted(err)
	}
	_, err = c.exchange.ActivateRoute(ctx, &remitv1.ActivateRouteRequest{Run: args.Run, Route: args.Route, Reason: args.Reason})
	if err != nil {
		return unanswered(err, "It is not known whether the route was woken. Send the same arguments again.")
	}
	r := report{State: "AWAKE", Next: "The route is awake. If a task of yours needs its tasks, claim or gather that again."}
	r.Run = args.Run
	return r
}
