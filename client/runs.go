package client

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// ErrNoWork says that a task will not be done in this run: its inputs have failed it, or it was given no slot.
var ErrNoWork = errors.New("there is no work for this task")

// gatherWait is how long Remit holds one Gather, after which the client asks again.
const gatherWait = 30 * time.Second

// Run is one run of a topology, as this client's principal sees it.
type Run struct {
	// ID is what a team passes around.
	ID     string
	client *Client
}

// OpenRun starts a run about a subject. The same key always gives the same run.
func (c *Client) OpenRun(ctx context.Context, topology, subject, key string) (Run, error) {
	return c.openRun(ctx, &remitv1.OpenRunRequest{Topology: topology, Subject: subject, IdempotencyKey: key})
}

// Edge is a need, named in the direction in which its messages travel.
type Edge = remitv1.Edge

// OpenTrial is OpenRun without some edges, to see what the topology loses by that. Such a run gives no evidence.
func (c *Client) OpenTrial(ctx context.Context, topology, subject, key string, without ...*Edge) (Run, error) {
	return c.openRun(ctx, &remitv1.OpenRunRequest{Topology: topology, Subject: subject, IdempotencyKey: key, Without: without})
}

func (c *Client) openRun(ctx context.Context, request *remitv1.OpenRunRequest) (Run, error) {
	response, err := change(ctx, c, c.Exchange.OpenRun, request)
	return c.Run(response.GetRun()), err
}

// Run names a run that is open already. It makes no call.
func (c *Client) Run(id string) Run { return Run{id, c} }

// Cost is a claim of the tokens that an item took to make.
type Cost = remitv1.Cost

// Item is one thing to send. Most have only a Summary.
type Item struct {
	// Summary is anything that the function Params takes.
	Summary any
	Body    []byte
	// To and Slot address a slot that is handed out, or a request for a revision.
	To, Slot string
	// Outcome is "failed" or "abstain", or empty for done.
	Outcome string
	// Estimate is the tokens that a slot is expected to use.
	Estimate int64
	Cost     *Cost
}

// Send sends as a task, on the basis of a Gather's handle; a task with no inputs needs none. Its key comes
// from what it sends, so an agent that starts over and sends the same gets the first answer.
func (r Run) Send(ctx context.Context, task, basis string, items ...Item) (*remitv1.SendResponse, error) {
	return r.send(ctx, &remitv1.SendRequest{Task: task, Basis: basis}, items)
}

func (r Run) send(ctx context.Context, request *remitv1.SendRequest, items []Item) (*remitv1.SendResponse, error) {
	for _, it := range items {
		item := &remitv1.Item{To: it.To, Slot: it.Slot, Outcome: it.Outcome, Body: it.Body, Estimate: it.Estimate, Cost: it.Cost}
		if it.Summary != nil {
			var err error
			item.Summary, err = Params(it.Summary)
			if err != nil {
				return nil, err
			}
		}
		request.Items = append(request.Items, item)
	}
	return r.SendProto(ctx, request)
}

// SendProto is Send for a request as the service client takes it. It adds a key if there is none.
func (r Run) SendProto(ctx context.Context, request *remitv1.SendRequest) (*remitv1.SendResponse, error) {
	request.Run = r.ID
	if request.GetIdempotencyKey() == "" && len(request.GetEnvelopes()) == 0 {
		// The lease is no part of what is sent.
		content := &remitv1.SendRequest{Run: r.ID, Task: request.GetTask(), Basis: request.GetBasis(), Items: request.GetItems()}
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(content)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrParams, err)
		}
		request.IdempotencyKey = fmt.Sprintf("%x", sha256.Sum256(encoded))
		// A second failure looks just like the first, and is another event.
		if slices.ContainsFunc(request.GetItems(), func(it *remitv1.Item) bool { return it.GetOutcome() == "failed" }) {
			request.IdempotencyKey = rand.Text()
		}
	}
	return change(ctx, r.client, r.client.Exchange.Send, request)
}

// Inputs is a closed Gather.
type Inputs struct {
	*remitv1.GatherResponse
	run  Run
	task string
}

// Gather waits until a task's inputs are in. The slot is empty unless the task can have several.
// It returns ErrNoWork if they never will be, and an error with the reason RUN_CLOSED if the run ends first.
func (r Run) Gather(ctx context.Context, task, slot string) (*Inputs, error) {
	request := &remitv1.GatherRequest{Run: r.ID, Task: task, Slot: slot, Wait: durationpb.New(gatherWait)}
	for {
		response, err := ask(ctx, r.client, r.client.Exchange.Gather, request)
		switch state := response.GetState(); {
		case err != nil:
			return nil, err
		case state == remitv1.GatherState_GATHER_STATE_READY:
			return &Inputs{response, r, task}, nil
		case state == remitv1.GatherState_GATHER_STATE_FAILED:
			var gaps []string
			for _, gap := range response.GetMissing() {
				gaps = append(gaps, fmt.Sprintf("%s (%s)", strings.TrimSuffix(gap.GetTask()+"/"+gap.GetSlot(), "/"), gap.GetReason()))
			}
			return nil, fmt.Errorf("%w: %s cannot go on without %s", ErrNoWork, task, strings.Join(gaps, ", "))
		case state == remitv1.GatherState_GATHER_STATE_UNUSED:
			return nil, fmt.Errorf("%w: %s was not used", ErrNoWork, task)
		}
		// Remit answers early only when it is stopping or the deadline is near.
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(firstPause):
		}
	}
}

// Send sends as the task, on the basis of these inputs.
func (in *Inputs) Send(ctx context.Context, items ...Item) (*remitv1.SendResponse, error) {
	return in.run.Send(ctx, in.task, in.GetHandle(), items...)
}

// From is the last input that a task sent, or nil.
func (in *Inputs) From(task string) *remitv1.Message {
	for _, m := range slices.Backward(in.GetInputs()) {
		if m.GetTask() == task {
			return m
		}
	}
	return nil
}

// Decode reads the summary of the input from a task, as encoding/json would.
func (in *Inputs) Decode(task string, into any) error {
	m := in.From(task)
	if m == nil {
		return fmt.Errorf("%s has no input from %s", in.task, task)
	}
	encoded, err := json.Marshal(m.GetSummary().AsMap())
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

// Evidence gives the handles of the inputs from some tasks, for a Proposal.
func (in *Inputs) Evidence(tasks ...string) map[string]string {
	handles := map[string]string{}
	for _, task := range tasks {
		handles[task] = in.From(task).GetHandle()
	}
	return handles
}

// Receive reads what has reached this principal after a cursor, which starts at 0, waiting at most so long for something.
func (r Run) Receive(ctx context.Context, after int32, wait time.Duration) (*remitv1.ReceiveResponse, error) {
	return ask(ctx, r.client, r.client.Exchange.Receive, &remitv1.ReceiveRequest{Run: r.ID, After: after, Wait: durationpb.New(wait)})
}

// Activate wakes a route that names this principal.
func (r Run) Activate(ctx context.Context, route, reason string) error {
	_, err := change(ctx, r.client, r.client.Exchange.ActivateRoute, &remitv1.ActivateRouteRequest{Run: r.ID, Route: route, Reason: reason})
	return err
}

// Cancel ends the run and its evidence. It gives the run's state, which is cancelled unless it had failed or was halted.
func (r Run) Cancel(ctx context.Context, reason string) (remitv1.RunState, error) {
	response, err := change(ctx, r.client, r.client.Exchange.CancelRun, &remitv1.CancelRunRequest{Run: r.ID, Reason: reason})
	return response.GetState(), err
}

// Get says where the run stands.
func (r Run) Get(ctx context.Context) (*remitv1.GetRunResponse, error) {
	return ask(ctx, r.client, r.client.Exchange.GetRun, &remitv1.GetRunRequest{Run: r.ID})
}

// Artefact reads a message with its body.
func (c *Client) Artefact(ctx context.Context, handle string) (*remitv1.GetArtefactResponse, error) {
	return ask(ctx, c, c.Exchange.GetArtefact, &remitv1.GetArtefactRequest{Handle: handle})
}
