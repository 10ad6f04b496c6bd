package console

import (
	"context"
	"errors"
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

func checkChain(in *remitv1.Intent, steps []step) error {
	previous := ""
	for i, s := range steps {
		if s.Said.Chain != in.GetId() || s.Said.Seq != int64(i) || s.Said.Prev != previous {
			return fmt.Errorf("receipt %d does not follow from the one before it", i)
		}
		if s.GetDetail() != "" && receipts.Hash([]byte(s.GetDetail())) != s.Said.Detail {
			return fmt.Errorf("the detail of receipt %d does not match its digest", i)
		}
		previous = receipts.Hash([]byte(s.GetBody()))
	}
	return nil
}

// checkClaims holds what the page says of an intent to its receipts. They were read later, so they may
// have gone past its state.
func checkClaims(in *remitv1.Intent, steps []step, whole bool) error {
	if len(steps) == 0 {
		return errors.New("it has no receipt")
	}
	first := steps[0]
	switch {
	case first.Said.Detail != in.GetDigest():
		return errors.New("its first receipt names another digest")
	case first.GetAction() != in.GetAction() || first.GetAmount() != in.GetAmount() || first.GetUnit() != in.GetUnit():
		return errors.New("its first receipt names another action or amount")
	case whole && !slices.ContainsFunc(steps, func(s step) bool { return s.GetState() == in.GetState() }):
		return errors.New("no receipt puts it in this state")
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
