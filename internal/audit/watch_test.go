package audit_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/grpc/codes"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func hashes(resp *remitv1.GetProofResponse) (list []tlog.Hash) {
	for _, h := range resp.GetHashes() {
		list = append(list, tlog.Hash(h))
	}
	return list
}

func TestTwoReplicasKeepOneLog(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	second, auditor := bed.Start(), bed.As("auditor").Audit
	stream := must(second.As("auditor").Audit.WatchReceipts(t.Context(), &remitv1.WatchReceiptsRequest{FromPosition: new(int64(0))}))
	var heads []*remitv1.GetCheckpointResponse
	for round := range 4 {
		pay(fmt.Sprint(round, "-"), 40, bed.Replica, second)
		heads = append(heads, checkpoint(t, bed.Replica), checkpoint(t, second))
	}
	last := heads[len(heads)-1]
	if stored := count(t, owner(t, bed), `SELECT count(*) FROM receipts`); last.GetSize() != stored {
		t.Fatalf("the checkpoint covers %d of %d receipts", last.GetSize(), stored)
	}
	for _, head := range heads {
		proof := must(auditor.GetProof(t.Context(), &remitv1.GetProofRequest{Size: last.GetSize(), Claim: &remitv1.GetProofRequest_EarlierSize{EarlierSize: head.GetSize()}}))
		if err := tlog.CheckTree(hashes(proof), last.GetSize(), tlog.Hash(last.GetRoot()), head.GetSize(), tlog.Hash(head.GetRoot())); err != nil {
			t.Fatalf("from size %d: %v", head.GetSize(), err)
		}
	}
	next := map[string]int64{}
	for position := range last.GetSize() {
		r := must(stream.Recv()).GetReceipt()
		if r.GetPosition() != position || r.GetSequence() != next[r.GetChain()] {
			t.Fatalf("at position %d came %v", position, r)
		}
		if next[r.GetChain()]++; position%17 != 0 {
			continue
		}
		proof := must(auditor.GetProof(t.Context(), &remitv1.GetProofRequest{Size: last.GetSize(), Claim: &remitv1.GetProofRequest_Position{Position: position}}))
		if err := tlog.CheckRecord(hashes(proof), last.GetSize(), tlog.Hash(last.GetRoot()), position, tlog.RecordHash([]byte(r.GetBody()))); err != nil {
			t.Fatalf("position %d: %v", position, err)
		}
	}

	resumed := must(auditor.WatchReceipts(t.Context(), &remitv1.WatchReceiptsRequest{FromPosition: new(int64(300))}))
	if r := must(resumed.Recv()).GetReceipt(); r.GetPosition() != 300 {
		t.Errorf("resumed at %d", r.GetPosition())
	}
	_, err := must(auditor.WatchReceipts(t.Context(), &remitv1.WatchReceiptsRequest{FromPosition: new(last.GetSize() + 1)})).Recv()
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
}

func TestWatchingEveryIntentShowsOnlyWhatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer, stranger := bed.As("payer"), bed.As("stranger")
	stream := must(stranger.Intents.WatchIntents(t.Context(), &remitv1.WatchIntentsRequest{}))
	seen, ended := make(chan *remitv1.Intent, 10_000), make(chan error, 1)
	go func() {
		for {
			resp, err := stream.Recv()
			if err != nil {
				ended <- err
				return
			}
			seen <- resp.GetIntent()
		}
	}()
	// The stream starts at some moment after the call, so both keep proposing until it shows two.
	own, n := map[string]bool{}, 0
	tb.Eventually(t, "two intents on the stream", func() bool {
		n++
		payer.Propose(tb.Payment(fmt.Sprint(n), 1))
		own[stranger.Propose(tb.Payment(fmt.Sprint(n), 1)).GetId()] = true
		return len(seen) >= 2
	})
	for _, token := range must(bed.As("operator").Authority.ListTokens(t.Context(), &remitv1.ListTokensRequest{Principal: "stranger"})).GetTokens() {
		must(bed.As("operator").Authority.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: token.GetId()}))
	}
	select {
	case err := <-ended:
		tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")
	case <-time.After(tb.Patience):
		t.Fatal("the stream outlived its token")
	}
	for close(seen); len(seen) > 0; {
		in := <-seen
		if !own[in.GetId()] {
			t.Errorf("%s is not the stranger's, or came twice", in.GetId())
		}
		delete(own, in.GetId())
	}
}
