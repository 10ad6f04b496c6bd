package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

const paying = `
artefacts:
  memo: {schema: {required: [text], properties: {text: {type: string}}}}
topologies:
  paying:
    opened_by: payer
    output: file
    tasks:
      pay: {by: payer, effect: payment.send}
      file: {by: payer, makes: memo, needs: [pay], gather: {partial: {retry: 1}}}
  filing:
    opened_by: payer
    output: file
    tasks:
      file: {by: payer, makes: memo}
`

var filed = client.Item{Summary: map[string]any{"text": "filed"}}

func workBed(t *testing.T) (*testbed.Bed, *client.Client) {
	t.Parallel()
	effects := `
    effects: {"payment.*": {propose: [payer], execute: [payer], approve: ["group:finance"], resolve: ["group:finance"]}}
    tasks:`
	bed := testbed.New(t, testbed.Options{}, testbed.File("paying.yaml", strings.ReplaceAll(paying, "\n    tasks:", effects)))
	return bed, payer(t, bed, client.Config{Lease: 300 * time.Millisecond, RetryFor: -1})
}

// work runs the loop until the test ends.
func work(t *testing.T, c *client.Client, topology string, do func(context.Context, *client.Task) error) {
	ended := make(chan error)
	go func() { ended <- c.Work(t.Context(), topology, "", do) }()
	t.Cleanup(func() {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("the loop ended with %v", err)
		}
	})
}

func open(t *testing.T, c *client.Client, topology, subject string) client.Run {
	run, err := c.OpenRun(t.Context(), topology, subject, subject)
	check(err)
	return run
}

func awaitDone(t *testing.T, run client.Run) {
	testbed.Eventually(t, "the run to be done", func() bool {
		got, _ := run.Get(t.Context())
		return got.GetState() == remitv1.RunState_RUN_STATE_DONE
	})
}

func TestWorkGoesOnThroughADenialAndARestart(t *testing.T) {
	bed, c := workBed(t)
	address := bed.GRPCAddr()
	payees := []string{"blocked", "acme"}
	tried := map[string]string{}
	work(t, c, "paying", func(ctx context.Context, task *client.Task) error {
		effect := task.GetEffect()
		if effect == nil {
			_, err := task.Send(ctx, filed)
			return err
		}
		key := effect.GetIdempotencyKey()
		if tried[key] == "" {
			tried[key] = payees[len(tried)%2]
		}
		proposal := payment(task.Subject, tried[key], 100)
		proposal.Key = key
		_, err := c.Execute(ctx, proposal)
		return err
	})
	awaitDone(t, open(t, c, "paying", "before"))
	bed.Kill()
	bed.Replica = bed.Start(func(config *server.Config) { config.GRPCAddr = address })
	awaitDone(t, open(t, payer(t, bed, client.Config{}), "paying", "after"))
	bed.Paid(2, 2)
}

func TestWorkKeepsItsLeaseAndStopsATaskThatIsNoLongerWanted(t *testing.T) {
	_, c := workBed(t)
	unwanted := open(t, c, "filing", "unwanted")
	stopped := make(chan error, 1)
	work(t, c, "filing", func(ctx context.Context, task *client.Task) error {
		if task.Run.ID != unwanted.ID {
			_, err := task.Send(ctx, filed)
			return err
		}
		<-ctx.Done()
		stopped <- context.Cause(ctx)
		return ctx.Err()
	})
	ends := map[time.Time]bool{}
	testbed.Eventually(t, "the lease to be extended", func() bool {
		page, err := c.Exchange.ListTasks(t.Context(), &remitv1.ListTasksRequest{})
		check(err)
		if until := page.GetTasks()[0].GetLeasedUntil(); until != nil {
			ends[until.AsTime()] = true
		}
		return len(ends) > 2
	})
	_, err := unwanted.Cancel(t.Context(), "")
	check(err)
	if cause := <-stopped; !client.LeaseLost(cause) {
		t.Errorf("the work was stopped by %v", cause)
	}
	awaitDone(t, open(t, c, "filing", "next"))
}

func TestWorkEndsOnAnErrorOfItsOwnAndReleasesTheTask(t *testing.T) {
	bed, _ := workBed(t)
	c := payer(t, bed, client.Config{Lease: time.Hour})
	open(t, c, "filing", "s")
	broken := errors.New("the model is gone")
	if err := c.Work(t.Context(), "filing", "", func(context.Context, *client.Task) error { return broken }); !errors.Is(err, broken) {
		t.Fatal(err)
	}
	_, err := c.ClaimTask(t.Context(), "filing", "file", 0)
	check(err)
	if _, err := c.ClaimTask(t.Context(), "filing", "file", 0); !errors.Is(err, client.ErrNoTask) {
		t.Error(err)
	}
	if err := c.Work(t.Context(), "misspelt", "", nil); client.AsCallError(err).Reason != "UNKNOWN_TOPOLOGY" {
		t.Error(err)
	}
}
