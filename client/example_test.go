package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The examples run against `remit dev`, as its principal "payer".
func Example() {
	remit, err := client.New(client.Config{Addr: os.Getenv("REMIT_ADDR"), Token: os.Getenv("REMIT_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer remit.Close()

	intent, err := remit.Execute(context.Background(), client.Proposal{
		Action:  "payment.send",
		Params:  map[string]any{"invoice": "1042", "from": "ops", "to": "acme", "cents": 4200},
		Key:     "invoice/1042",
		Purpose: "invoices",
	})
	switch {
	case err == nil:
		fmt.Println("done:", intent.GetSummary())
	case errors.Is(err, client.ErrWaiting):
		fmt.Println("Remit will go on by itself:", err)
	case errors.Is(err, client.ErrUnknown):
		fmt.Println("ask again later, with the same key:", err)
	case errors.Is(err, client.ErrDuplicate):
		fmt.Println("see intent", intent.GetDuplicateOf())
	default:
		fmt.Println("it did not happen:", err)
	}
	// Output: done: Pay EUR 42.00 to acme for invoice 1042
}

func ExampleClient_Wait() {
	ctx := context.Background()
	payer := signIn("payer")
	intent, err := payer.Execute(ctx, client.Proposal{
		Action:  "payment.send",
		Params:  json.RawMessage(`{"invoice": "1043", "from": "ops", "to": "acme", "cents": 90000}`),
		Key:     "invoice/1043",
		Purpose: "invoices",
	})
	fmt.Println(intent.GetState(), errors.Is(err, client.ErrWaiting))

	for _, approver := range []string{"approver-a", "approver-b"} {
		if _, err := signIn(approver).Approve(ctx, intent, "matches the order"); err != nil {
			log.Fatal(err)
		}
	}

	intent, err = payer.Wait(ctx, intent.GetId())
	fmt.Println(intent.GetState(), err)
	// Output:
	// STATE_AWAITING_APPROVAL true
	// STATE_SUCCEEDED <nil>
}

func ExampleClient_ExecuteBatch() {
	ctx := context.Background()
	job := client.BatchProposal{Key: "suppliers/2030-01"}
	for _, invoice := range []string{"2001", "2002", "2003"} {
		params := map[string]any{"invoice": invoice, "from": "ops", "to": "acme", "cents": 60000}
		job.Members = append(job.Members, client.Proposal{Action: "payment.send", Params: params, Purpose: "invoices"})
	}
	payer := signIn("payer")
	batch, err := payer.ExecuteBatch(ctx, job)
	if !errors.Is(err, client.ErrWaiting) {
		log.Fatal(err)
	}

	// Each approver decides once. The first leaves a member out.
	if _, err := signIn("approver-a").ApproveBatch(ctx, batch, "2002 is disputed", batch.GetMembers()[1].GetId()); err != nil {
		log.Fatal(err)
	}
	if _, err := signIn("approver-b").ApproveBatch(ctx, batch, ""); err != nil {
		log.Fatal(err)
	}

	batch, err = payer.WaitBatch(ctx, batch.GetId())
	fmt.Println("partly done:", errors.Is(err, client.ErrPartial))
	for _, member := range batch.GetMembers() { // GetBatch gives more than the first 100
		fmt.Println(member.GetState(), member.GetSummary())
	}
	// Output:
	// partly done: true
	// STATE_SUCCEEDED Pay EUR 600.00 to acme for invoice 2001
	// STATE_REJECTED Pay EUR 600.00 to acme for invoice 2002
	// STATE_SUCCEEDED Pay EUR 600.00 to acme for invoice 2003
}

// The service clients reach the rest of the API.
func ExampleClient_delegate() {
	made, err := signIn("payer").Authority.Delegate(context.Background(), &remitv1.DelegateRequest{
		Parent:    "pay-invoices",
		Subject:   &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: "worker-1"},
		MaxAmount: map[string]int64{"EUR": 5000},
	})
	if err != nil {
		log.Fatal(client.AsCallError(err))
	}
	fmt.Println(made.GetGrant().GetTo()) // hand made.GetToken() to the sub-agent
	// Output: payer/worker-1
}

func ExampleParams() {
	_, err := client.Params(map[string]int64{"order": 9007199254740993})
	fmt.Println(err)
	// Output: bad params: params.order is 2^53 or more, and would lose digits; send it as a string
}
