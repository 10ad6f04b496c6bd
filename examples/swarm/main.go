// Swarm has a pool of workers share the pages of three documents. No worker is told of a run: each claims
// whatever is next. One stalls on a page, which passes to another and is counted once.
//
//	go run ./examples/swarm
package main

import (
	"context"
	"embed"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/demo"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

//go:embed *.yaml
var files embed.FS

const pages = 10

var documents = []string{"lease", "policy", "report"}

func main() { demo.Main(files, script) }

func script(t *demo.Team) {
	t.Title("The feeder puts the pages of three documents on the queue")
	var runs []client.Run
	for _, document := range documents {
		t.Open("feeder", "counting", document)
		var slots []client.Item
		for range pages {
			slots = append(slots, client.Item{To: "count", Summary: demo.Fields{"text": "a page of the " + document}})
		}
		_, err := t.Run("feeder").Send(t.Ctx, "split", "", slots...)
		t.Must(err)
		runs = append(runs, t.Run("feeder"))
	}

	t.Title("One worker claims a page, and stalls")
	claim := &remitv1.ClaimTaskRequest{Topology: "counting", Lease: durationpb.New(200 * time.Millisecond)}
	stalled, err := t.As("worker-1").Exchange.ClaimTask(t.Ctx, claim)
	t.Must(err)
	t.Check(stalled.GetSubject() == documents[0], "worker-1 holds page %s of the %s, and lets its lease lapse.", stalled.GetSlot(), stalled.GetSubject())

	t.Title("The others work until the queue is empty")
	ctx, stop := context.WithCancelCause(t.Ctx)
	var pool sync.WaitGroup
	defer pool.Wait()
	defer stop(nil)
	for _, worker := range []string{"worker-2", "worker-3"} {
		pool.Go(func() { stop(t.As(worker).Work(ctx, "counting", "count", count)) })
	}
	for i, run := range runs {
		inputs, err := run.Gather(ctx, "total", "")
		t.Must(context.Cause(ctx))
		t.Must(err)
		words := 0.0
		for _, page := range inputs.GetInputs() {
			words += page.GetSummary().GetFields()["words"].GetNumberValue()
		}
		t.Check(len(inputs.GetInputs()) == pages && words == 5*pages, "The %s has %.0f words, on %d pages.", documents[i], words, pages)
	}

	t.Title("The first worker wakes up")
	_, err = t.As("worker-1").Exchange.ExtendLease(t.Ctx, &remitv1.ExtendLeaseRequest{Lease: stalled.GetLease()})
	t.Refused("Its wish to go on", err, "LEASE_LOST")
}

// count is all that a worker has to write.
func count(ctx context.Context, task *client.Task) error {
	var page struct{ Text string }
	if err := task.Decode("split", &page); err != nil {
		return err
	}
	_, err := task.Send(ctx, client.Item{Summary: demo.Fields{"words": len(strings.Fields(page.Text))}})
	return err
}
