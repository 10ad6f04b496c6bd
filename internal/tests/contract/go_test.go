package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestGoClient(t *testing.T) {
	runTable(t, func(t *testing.T) driver {
		return func(asked command) result {
			ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
			defer cancel()
			var with arguments
			readErr := json.Unmarshal(asked.With, &with)
			c, err := client.New(client.Config{Addr: asked.Addr, Token: asked.Token, RetryFor: seconds(asked.RetryFor), Lease: seconds(with.LeaseFor)})
			if err := errors.Join(readErr, err); err != nil {
				return result{Message: err.Error()}
			}
			defer c.Close()
			value, err := with.call(ctx, c, asked.Do)
			got := outcomeOf(err)
			got.Value = asJSON(t, value)
			return got
		}
	})
}

// arguments are all that any command has. Params and Summary are the text of JSON.
type arguments struct {
	Action, Params, Key, Purpose, ID, Digest, Parent, New, Topology, Subject, Run, Task, Basis, Summary, Outcome string
	Lease                                                                                                        string
	Evidence                                                                                                     map[string]string
	MaxAmount                                                                                                    map[string]int64
	IDs, Reject, Tasks                                                                                           []string
	Members                                                                                                      []arguments
	Sequence, Undo                                                                                               bool
	Wait                                                                                                         *float64
	TTL, LeaseFor                                                                                                float64
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func (a arguments) proposal() client.Proposal {
	return client.Proposal{Action: a.Action, Params: json.RawMessage(a.Params), Key: a.Key, Purpose: a.Purpose, Evidence: a.Evidence}
}

func (a arguments) batch() client.BatchProposal {
	batch := client.BatchProposal{Key: a.Key, Sequence: a.Sequence, Undo: a.Undo}
	for _, member := range a.Members {
		batch.Members = append(batch.Members, member.proposal())
	}
	return batch
}

func (a arguments) call(ctx context.Context, c *client.Client, do string) (any, error) {
	var options []client.ExecuteOption
	if a.Wait != nil {
		options = append(options, client.WaitUpTo(seconds(*a.Wait)))
	}
	switch do {
	case "execute":
		return c.Execute(ctx, a.proposal(), options...)
	case "execute-id":
		return c.ExecuteID(ctx, a.ID, options...)
	case "propose":
		return c.Propose(ctx, a.proposal())
	case "preview":
		return c.Preview(ctx, a.proposal())
	case "approve":
		return c.Approve(ctx, &client.Intent{Id: a.ID, Digest: a.Digest}, "")
	case "cancel":
		return c.Cancel(ctx, a.ID, "")
	case "get":
		return c.Get(ctx, a.ID)
	case "wait":
		return c.Wait(ctx, a.ID)
	case "watch":
		return a.watch(ctx, c)
	case "execute-batch":
		return c.ExecuteBatch(ctx, a.batch(), options...)
	case "execute-batch-id":
		return c.ExecuteBatchID(ctx, a.ID, options...)
	case "propose-batch":
		return c.ProposeBatch(ctx, a.batch())
	case "preview-batch":
		return c.PreviewBatch(ctx, a.batch())
	case "approve-batch":
		return c.ApproveBatch(ctx, &client.Batch{Id: a.ID, Digest: a.Digest}, "", a.Reject...)
	case "cancel-batch":
		return c.CancelBatch(ctx, a.ID, "")
	case "get-batch":
		return c.GetBatch(ctx, a.ID)
	case "wait-batch":
		return c.WaitBatch(ctx, a.ID)
	case "delegate":
		subject := &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: a.New}
		return c.Delegate(ctx, &remitv1.DelegateRequest{Parent: a.Parent, Subject: subject, MaxAmount: a.MaxAmount, Ttl: durationpb.New(seconds(a.TTL))})
	}
	return a.callInRun(ctx, c, do)
}

// watch gives the first and the last state that it saw of each intent.
func (a arguments) watch(ctx context.Context, c *client.Client) (any, error) {
	var seen []*client.Intent
	for intent, err := range c.Watch(ctx, a.IDs...) {
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(seen, func(before *client.Intent) bool { return proto.Equal(before, intent) }) {
			return nil, fmt.Errorf("%v came twice", intent)
		}
		seen = append(seen, intent)
	}
	states := make([]map[string]string, len(a.IDs))
	for _, intent := range seen {
		i := slices.Index(a.IDs, intent.GetId())
		if states[i] == nil {
			states[i] = map[string]string{"first": intent.GetState().String()}
		}
		states[i]["last"] = intent.GetState().String()
	}
	return states, nil
}

func (a arguments) callInRun(ctx context.Context, c *client.Client, do string) (any, error) {
	switch do {
	case "open-run":
		run, err := c.OpenRun(ctx, a.Topology, a.Subject, a.Key)
		return map[string]string{"run": run.ID}, err
	case "claim-task":
		return a.claim(ctx, c)
	case "cancel-run":
		state, err := c.Run(a.Run).Cancel(ctx, "")
		return map[string]string{"state": state.String()}, err
	case "send":
		if a.Lease != "" {
			return a.sendLeased(ctx, c)
		}
		item := client.Item{Outcome: a.Outcome}
		if a.Summary != "" {
			item.Summary = json.RawMessage(a.Summary)
		}
		return c.Run(a.Run).Send(ctx, a.Task, a.Basis, item)
	case "gather":
		inputs, err := c.Run(a.Run).Gather(ctx, a.Task, "")
		if err != nil {
			return nil, err
		}
		return map[string]any{"handle": inputs.GetHandle(), "evidence": inputs.Evidence(a.Tasks...)}, nil
	case "get-run":
		return c.Run(a.Run).Get(ctx)
	}
	panic("there is no command " + do)
}

func (a arguments) claim(ctx context.Context, c *client.Client) (any, error) {
	var wait time.Duration
	if a.Wait != nil {
		wait = seconds(*a.Wait)
	}
	task, err := c.ClaimTask(ctx, a.Topology, "", wait)
	if errors.Is(err, client.ErrNoTask) {
		return map[string]string{"run": ""}, nil
	}
	if err != nil {
		return nil, err
	}
	return map[string]string{"run": task.Run.ID, "task": task.Name, "lease": task.Lease}, nil
}

func (a arguments) sendLeased(ctx context.Context, c *client.Client) (any, error) {
	summary, err := client.Params(json.RawMessage(a.Summary))
	if err != nil {
		return nil, err
	}
	return c.Run(a.Run).SendProto(ctx, &remitv1.SendRequest{Task: a.Task, Lease: a.Lease, Items: []*remitv1.Item{{Summary: summary}}})
}

var outcomes = map[string]error{
	"denied": client.ErrDenied, "waiting": client.ErrWaiting, "unknown": client.ErrUnknown, "failed": client.ErrFailed,
	"duplicate": client.ErrDuplicate, "partial": client.ErrPartial, "undone": client.ErrUndone, "no-work": client.ErrNoWork,
}

func outcomeOf(err error) result {
	if err == nil {
		return result{Outcome: "ok"}
	}
	got := result{Message: err.Error()}
	for name, outcome := range outcomes {
		if errors.Is(err, outcome) {
			got.Outcome += name // two would make a name that no case wants
		}
	}
	failure, isCall := errors.AsType[*client.CallError](err)
	switch {
	case got.Outcome != "":
	case errors.Is(err, client.ErrParams):
		got.Outcome = "refused"
		got.Reason = "INVALID_PARAMS"
	case isCall && failure.Refused():
		got = result{Outcome: "refused", Reason: failure.Reason, Field: failure.Field, Message: err.Error()}
	case isCall:
		got.Outcome = "unreachable"
	}
	return got
}

func asJSON(t *testing.T, value any) any {
	text, err := json.Marshal(value)
	if message, ok := value.(proto.Message); ok {
		text, err = protojson.Marshal(message)
	}
	if err != nil {
		t.Error(err)
	}
	return decode(t, text)
}
