package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// ErrNoTask says that no task was ready by the end of a claim's wait.
var ErrNoTask = errors.New("no task is ready")

// LeaseLost reports whether Remit refused a call because its task has passed to another worker, or is no longer wanted.
func LeaseLost(err error) bool { return err != nil && AsCallError(err).Reason == "LEASE_LOST" }

// Task is a task that this client has claimed, with its inputs.
type Task struct {
	*Inputs
	Run                           Run
	Topology, Subject, Name, Slot string
	// Lease is the lease's id.
	Lease string

	// sending is held during a Send, which ends the lease if it is admitted. It guards sent.
	sending sync.Mutex
	sent    bool
}

// ClaimTask leases the task that has been ready for this principal longest, in any run of a topology. An
// empty task means any of its own. It returns ErrNoTask if there is none after the wait, of up to 10 minutes.
func (c *Client) ClaimTask(ctx context.Context, topology, task string, wait time.Duration) (*Task, error) {
	request := &remitv1.ClaimTaskRequest{Topology: topology, Task: task, Wait: durationpb.New(wait), Lease: durationpb.New(c.lease)}
	// If a reply is lost, its task only waits until that lease lapses.
	claim, err := ask(ctx, c, c.Exchange.ClaimTask, request)
	if err != nil {
		return nil, err
	}
	if claim.GetRun() == "" {
		return nil, ErrNoTask
	}
	run := c.Run(claim.GetRun())
	return &Task{
		Inputs: &Inputs{claim.GetInputs(), run, claim.GetTask()}, Run: run, Lease: claim.GetLease(),
		Topology: claim.GetTopology(), Subject: claim.GetSubject(), Name: claim.GetTask(), Slot: claim.GetSlot(),
	}, nil
}

// Send sends as the task, on the basis of its inputs, unless the lease is lost.
func (t *Task) Send(ctx context.Context, items ...Item) (*remitv1.SendResponse, error) {
	t.sending.Lock()
	defer t.sending.Unlock()
	response, err := t.Run.send(ctx, &remitv1.SendRequest{Task: t.Name, Basis: t.GetHandle(), Lease: t.Lease}, items)
	t.sent = t.sent || err == nil
	return response, err
}

// Extend makes the lease last for Config.Lease from now. It does nothing once the task has been sent.
func (t *Task) Extend(ctx context.Context) error {
	t.sending.Lock()
	defer t.sending.Unlock()
	if t.sent {
		return nil
	}
	c := t.Run.client
	_, err := ask(ctx, c, c.Exchange.ExtendLease, &remitv1.ExtendLeaseRequest{Lease: t.Lease, Duration: durationpb.New(c.lease)})
	return err
}

// Release lets another worker claim the task at once. It uses up no try.
func (t *Task) Release(ctx context.Context) error {
	c := t.Run.client
	_, err := ask(ctx, c, c.Exchange.ExtendLease, &remitv1.ExtendLeaseRequest{Lease: t.Lease, Release: true})
	return err
}
