package audit_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func export(t testing.TB, bed *tb.Bed, request *remitv1.ExportRequest) []byte {
	return must(tb.Export(t.Context(), bed.As("auditor").Audit, request))
}

// verify checks an export against the bed's key and, unless it is nil, a kept checkpoint.
func verify(t testing.TB, bed *tb.Bed, file []byte, kept *remitv1.GetCheckpointResponse) (findings audit.Findings, stories []*audit.Story, err error) {
	check := audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Decisions: true, Each: func(s *audit.Story) { stories = append(stories, s) }}
	if kept != nil {
		check.Kept = []receipts.Checkpoint{must(check.Keys.Open(kept.GetCheckpoint()))}
	}
	findings, err = audit.Verify(t.Context(), bytes.NewReader(file), check)
	return findings, stories, err
}

// fails demands a failure at this position, with these words.
func fails(t testing.TB, err error, position int64, words string) {
	t.Helper()
	if f, ok := errors.AsType[*receipts.Failure](err); !ok || f.Position != position || !strings.Contains(f.Error(), words) {
		t.Fatalf("got %v; want a failure at receipt %d with %q", err, position, words)
	}
}

func approvedPayment(bed *tb.Bed, invoice string) *remitv1.Intent {
	in := bed.As("payer").Execute(tb.Payment(invoice, 150_000))
	bed.As("approver-a").Approve(in)
	bed.As("approver-b").Approve(in)
	return bed.As("payer").Await(in.GetId(), remitv1.State_STATE_SUCCEEDED)
}

func TestAnExportTellsEachStory(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	large := approvedPayment(bed, "large")
	bed.Bank.Fail(bank.Status(429), bank.LoseReply)
	payer.Execute(tb.Payment("retried", 100))
	payer.Execute(tb.Payment("too large", 2_000_000))
	payer.Execute(tb.Payment("waiting", 60_000))

	findings, stories, err := verify(t, bed, export(t, bed, &remitv1.ExportRequest{}), nil)
	if err != nil || !findings.Complete || findings.Intents != 4 || findings.Attempts != 3 || findings.Approvals != 2 || findings.Open != 1 || findings.Replayed != 7 {
		t.Fatalf("%+v, %v", findings, err)
	}
	if s := stories[0]; s.ID != large.GetId() || len(s.Approvers) != 2 || s.Content().Summary != "Pay 150000 cents to acme" {
		t.Errorf("%+v", s)
	}
	if again := tb.VerifyServer(t, bed.As("auditor").Audit, bed.PublicKey); !reflect.DeepEqual(again, bed.Verify()) {
		t.Errorf("the server's export gives %+v", again)
	}
}

func TestPartsOfTheLogVerifyAndDoNotClaimTheWhole(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	straddler := bed.As("payer").Execute(tb.Payment("straddler", 150_000))
	pay("before", 70, bed.Replica)
	kept := checkpoint(t, bed.Replica)
	first := bed.As("payer").Execute(tb.Payment("first", 1))
	bed.As("approver-a").Approve(straddler)
	pay("during", 70, bed.Replica)
	after := bed.As("payer").Execute(tb.Payment("after", 1))
	bed.As("approver-b").Approve(straddler)
	bed.As("payer").Await(straddler.GetId(), remitv1.State_STATE_SUCCEEDED)
	pay("later", 70, bed.Replica)

	period := &remitv1.ExportRequest{Since: first.GetProposedAt(), Until: after.GetProposedAt()}
	_, _, err := verify(t, bed, export(t, bed, period), kept)
	fails(t, err, -1, "give the same --checkpoint")
	period.EarlierSize = kept.GetSize()
	findings, stories, err := verify(t, bed, export(t, bed, period), kept)
	if err != nil || findings.Complete || findings.Intents != 72 || findings.Open != 0 || findings.From != kept.GetSize() {
		t.Fatalf("%+v, %v", findings, err)
	}
	if !slices.ContainsFunc(stories, func(s *audit.Story) bool { return s.ID == straddler.GetId() && s.State == "SUCCEEDED" }) {
		t.Error("the intent that began before the period and ended after it is not whole")
	}

	findings, _, err = verify(t, bed, export(t, bed, &remitv1.ExportRequest{IntentId: straddler.GetId(), EarlierSize: kept.GetSize()}), kept)
	if err != nil || findings.Complete || findings.Intents != 1 || findings.Approvals != 2 {
		t.Fatalf("one intent: %+v, %v", findings, err)
	}
	findings, _, err = verify(t, bed, export(t, bed, &remitv1.ExportRequest{Since: timestamppb.New(time.Now().Add(time.Hour))}), nil)
	if err != nil || findings.Complete || findings.Intents != 0 {
		t.Fatalf("an empty period: %+v, %v", findings, err)
	}
	if findings, _, err = verify(t, bed, export(t, bed, &remitv1.ExportRequest{}), kept); err != nil || !findings.Complete {
		t.Fatalf("the whole: %+v, %v", findings, err)
	}
}

func TestVerifyNamesWhatWasChangedInTheDatabase(t *testing.T) {
	t.Parallel()
	for words, change := range map[string]string{
		"altered or forged":  `UPDATE receipts SET body = convert_to(replace(convert_from(body, 'UTF8'), '150000', '150001'), 'UTF8')`,
		"detail is not":      `UPDATE receipts SET detail = convert_to(replace(convert_from(detail, 'UTF8'), 'acme', 'evil'), 'UTF8')`,
		"records an erasure": `UPDATE receipts SET detail = NULL`,
		"missing":            `DELETE FROM receipts`,
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			bed := tb.New(t, tb.Options{})
			in := approvedPayment(bed, "a")
			checkpoint(t, bed.Replica)
			position := bed.As("auditor").Receipts(in.GetId())[0].GetPosition()
			must(owner(t, bed).Exec(t.Context(), change+` WHERE chain = $1 AND seq = 0`, in.GetId()))
			_, _, err := verify(t, bed, export(t, bed, &remitv1.ExportRequest{}), nil)
			fails(t, err, position, words)
		})
	}
}
