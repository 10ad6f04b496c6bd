package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

// step is one receipt on a timeline.
type step struct {
	*remitv1.Receipt
	Said receipts.Receipt
	// Note is a person's own words. Remarks are Remit's.
	Note    string
	Remarks []string
}

// proof is what checking an intent's receipts against the log found.
type proof struct {
	// Proven counts the receipts that the checkpoint covers.
	Proven int
	Origin string
	// Broken is a check that failed, and Unchecked why a check could not be made.
	Broken, Unchecked string
}

// story reads an intent's first receipts, up to a page of them, and checks them.
func (c *console) story(ctx context.Context, in *remitv1.Intent) ([]step, proof, error) {
	// Asking for a checkpoint first gives every receipt so far its position.
	head, headErr := c.audit.GetCheckpoint(ctx, &remitv1.GetCheckpointRequest{})
	found, err := c.audit.ListReceipts(ctx, &remitv1.ListReceiptsRequest{IntentId: in.GetId(), PageSize: maxAPIPage})
	if err != nil {
		return nil, proof{}, err
	}
	steps := make([]step, len(found.GetReceipts()))
	for i, r := range found.GetReceipts() {
		if steps[i], err = stepOf(r); err != nil {
			return nil, proof{}, err
		}
	}
	var p proof
	whole := found.GetNextPageToken() == ""
	if err := cmp.Or(checkChain(in, steps), checkClaims(in, steps, whole)); err != nil {
		p.Broken = err.Error()
	} else if headErr != nil {
		_, p.Unchecked = explain(headErr)
	} else if p = c.prove(ctx, head, steps); !whole {
		p.Unchecked = fmt.Sprintf("only the first %d receipts are shown and checked; `remit receipts` lists the rest", len(steps))
	}
	return steps, p, nil
}

func stepOf(r *remitv1.Receipt) (s step, err error) {
	s.Receipt = r
	s.Said, err = receipts.Parse([]byte(r.GetBody()))
	var detail struct {
		Data struct {
			Note, Message string
			Reasons       []struct{ Code, Message string }
		}
	}
	// The first detail is the proposal, which the page shows in full.
	if r.GetSequence() > 0 && json.Unmarshal([]byte(r.GetDetail()), &detail) == nil {
		s.Note = detail.Data.Note
		for _, reason := range detail.Data.Reasons {
			// That one tells an agent to wait. The page says whose approval is needed.
			if reason.Code != "APPROVAL_REQUIRED" {
				s.Remarks = append(s.Remarks, reason.Message)
			}
		}
		if message := detail.Data.Message; !strings.Contains(strings.Join(s.Remarks, " "), message) {
			s.Remarks = slices.Insert(s.Remarks, 0, message)
		}
	}
	return s, err
}

// Headline says what the step was.
func (s step) Headline() string {
	switch outcome := words(s.Said.Outcome); s.Said.Kind {
	case receipts.KindAttempt:
		return fmt.Sprintf("Attempt %d began", s.Said.Attempt)
	case receipts.KindEffect:
		return fmt.Sprintf("Attempt %d: %s", s.Said.Attempt, outcome)
	case receipts.KindReadback, receipts.KindResolution:
		return words(string(s.Said.Kind)) + ": " + outcome
	default:
		return outcome
	}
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
