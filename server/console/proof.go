package console

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// proof is what checking an intent's receipts against the log found.
type proof struct {
	// Proven counts the receipts that the checkpoint covers.
	Proven int
	Origin string
	// Broken is a check that failed, and Unchecked why a check could not be made.
	Broken, Unchecked string
}

func checkChain(in *remitv1.Intent, steps []step, whole bool) error {
	previous := ""
	for i, s := range steps {
		if s.Said.Chain != in.GetId() || s.Said.Seq != int64(i) || s.Said.Prev != previous {
			return fmt.Errorf("receipt %d does not follow from the one before it", i)
		}
		if s.GetDetail() != "" && receipts.Hash([]byte(s.GetDetail())) != s.Said.Detail {
			return fmt.Errorf("the detail of receipt %d does not match its digest", i)
		}
		erased := slices.ContainsFunc(steps[i+1:], func(later step) bool { return later.Said.Outcome == receipts.OutcomeErased })
		if s.GetDetail() == "" && s.Said.Detail != "" && whole && !erased {
			return fmt.Errorf("the detail of receipt %d is gone, and no receipt erases it", i)
		}
		previous = receipts.Hash([]byte(s.GetBody()))
	}
	return nil
}

// prove checks that the log includes the last receipt under the checkpoint, whose hash binds all before it.
func (c *console) prove(ctx context.Context, head *remitv1.GetCheckpointResponse, steps []step) proof {
	p := proof{Origin: head.GetOrigin()}
	n := len(steps)
	for n > 0 && (steps[n-1].Position == nil || steps[n-1].GetPosition() >= head.GetSize()) {
		n--
	}
	if n == 0 {
		return p
	}
	last := steps[n-1]
	found, err := c.audit.GetProof(ctx, &remitv1.GetProofRequest{Size: head.GetSize(), Claim: &remitv1.GetProofRequest_Position{Position: last.GetPosition()}})
	if err != nil {
		_, p.Unchecked = explain(err)
		return p
	}
	var path tlog.RecordProof
	for _, hash := range found.GetHashes() {
		path = append(path, tlog.Hash(hash))
	}
	if tlog.CheckRecord(path, head.GetSize(), tlog.Hash(head.GetRoot()), last.GetPosition(), tlog.RecordHash([]byte(last.GetBody()))) != nil {
		p.Broken = fmt.Sprintf("receipt %d is not the one that the log holds at position %d", n-1, last.GetPosition())
		return p
	}
	p.Proven = n
	return p
}
