package server_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
	"github.com/remit/remit/server"
)

func exported(t *testing.T, bed *tb.Bed, by string, request *remitv1.ExportRequest) (string, audit.Findings) {
	t.Helper()
	file := must(tb.Export(t.Context(), bed.As(by).Audit, request))
	return string(file), must(audit.Verify(t.Context(), bytes.NewReader(file), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Decisions: true}))
}

func TestAnExportDisclosesOnlyWhatItWasAskedFor(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	ctx, payer := t.Context(), bed.As("payer")
	a, b := payer.Execute(withParam(tb.Payment("a", 1), "to", "alice")), payer.Execute(withParam(tb.Payment("b", 2), "to", "bruno"))
	other := payer.Execute(withParam(tb.Payment("c", 3), "to", "carla"))
	exported(t, bed, "auditor", &remitv1.ExportRequest{IntentId: other.GetId()})
	hidden := bed.As("stranger").Execute(withParam(withParam(tb.Payment("d", 4), "from", "payroll"), "to", "dmitri"))
	must(bed.As("operator").Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: "stranger", Reason: "gossip"}))
	const bundles = `{"bundle":`
	two := []string{a.GetId(), b.GetId()}
	for _, c := range []struct {
		by             string
		request        *remitv1.ExportRequest
		intents        int64
		holds, without string
	}{
		{"auditor", &remitv1.ExportRequest{IntentIds: two}, 2, "alice bruno gossip " + bundles, "carla"},
		{"auditor", &remitv1.ExportRequest{IntentIds: two, Withhold: []string{"notes"}}, 2, "alice " + bundles, "gossip carla " + other.GetId()},
		{"auditor", &remitv1.ExportRequest{IntentIds: two, Withhold: []string{"authority"}}, 2, "alice", "gossip stranger " + bundles},
		{"auditor", &remitv1.ExportRequest{Withhold: []string{"details"}}, 4, bundles, "alice gossip dmitri"},
		{"payer", &remitv1.ExportRequest{IntentId: a.GetId()}, 1, "alice", "bruno stranger " + bundles},
		{"payer", &remitv1.ExportRequest{Visible: true}, 3, "alice bruno carla", "dmitri stranger " + bundles},
	} {
		file, f := exported(t, bed, c.by, c.request)
		for _, word := range strings.Fields(c.holds + " " + c.without) {
			if strings.Contains(file, word) != strings.Contains(c.holds, word) {
				t.Errorf("%v by %s is wrong about %s", c.request, c.by, word)
			}
		}
		if withheld := !strings.Contains(c.holds, bundles); f.Intents != c.intents || withheld != (f.Unjudged > 0) {
			t.Errorf("%v by %s: %+v", c.request, c.by, f)
		}
	}
	_, err := tb.Export(ctx, payer.Audit, &remitv1.ExportRequest{IntentIds: []string{a.GetId(), hidden.GetId()}})
	tb.Refused(t, err, codes.NotFound, "INTENT_NOT_FOUND")
	_, err = tb.Export(ctx, payer.Audit, &remitv1.ExportRequest{})
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	if whole, _ := exported(t, bed, "auditor", &remitv1.ExportRequest{}); strings.Count(whole, `"outcome":"exported"`) != 8 {
		t.Error("not every export has left a receipt")
	}
}

func TestAPeriodIsProvedWholeAndANarrowedOneIsNot(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	payer.Execute(tb.Payment("before", 1))
	since := payer.Execute(tb.Payment("largest", 9000)).GetProposedAt().AsTime()
	payer.Execute(tb.Payment("small", 2))
	file, f := exported(t, bed, "auditor", &remitv1.ExportRequest{Since: timestamppb.New(since)})
	if f.Complete || !f.HasAllOf(since, time.Time{}) || f.HasAllOf(since.Add(-time.Second), time.Time{}) {
		t.Fatalf("%+v", f)
	}
	// Whoever holds the file can claim a later start, and so leave out what came before it.
	narrowed := strings.Replace(file, fmt.Sprintf(`"from":%d,"to":`, f.From), fmt.Sprintf(`"from":%d,"to":`, f.From+4), 1)
	if f := must(audit.Verify(t.Context(), strings.NewReader(narrowed), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey))})); f.HasAllOf(since, time.Time{}) {
		t.Error("it passes for the whole period")
	}
	if _, f := exported(t, bed, "auditor", &remitv1.ExportRequest{Since: timestamppb.New(time.Now().Add(time.Hour)), Visible: true}); f.Period != nil {
		t.Error("an export of picked intents passes for a period")
	}
	bed.Verify()
}

func TestANoteOnTheAuthorityChainCanBeErased(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, inventory(""))
	ctx, operator := t.Context(), bed.As("operator")
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", Cents: 5})
	reconcile(t, bed)
	found := must(bed.As("auditor").Audit.ListBreaks(ctx, &remitv1.ListBreaksRequest{})).GetBreaks()[0]
	must(bed.As("approver-a").Audit.CloseBreak(ctx, &remitv1.CloseBreakRequest{BreakId: found.GetId(), Note: "erika paid it"}))
	must(operator.Authority.Freeze(ctx, &remitv1.FreezeRequest{Reason: "erika is ill"}))
	eraseAll := func() (err error) {
		for _, r := range must(bed.As("auditor").Audit.ListReceipts(ctx, &remitv1.ListReceiptsRequest{Kinds: []string{"authority"}})).GetReceipts() {
			if strings.Contains(r.GetDetail(), "erika") {
				_, err = operator.Audit.Erase(ctx, &remitv1.EraseRequest{IntentId: fmt.Sprint("authority/", r.GetSequence()), Note: "asked"})
			}
		}
		return err
	}
	tb.Refused(t, eraseAll(), codes.FailedPrecondition, "WRONG_STATE")
	must(operator.Authority.Thaw(ctx, &remitv1.ThawRequest{}))
	must(0, eraseAll())
	file, f := exported(t, bed, "auditor", &remitv1.ExportRequest{})
	breaks := must(bed.As("auditor").Audit.ListBreaks(ctx, &remitv1.ListBreaksRequest{IncludeClosed: true}))
	history := must(operator.Authority.ListFreezeHistory(ctx, &remitv1.ListFreezeHistoryRequest{}))
	if strings.Contains(fmt.Sprint(file, breaks, history), "erika") || f.Erased != 2 {
		t.Errorf("the name is still there, or %d details are erased", f.Erased)
	}
	bed.Verify()
}

func TestRefusalsAreAllCountedAndLoggedAtABoundedRate(t *testing.T) {
	t.Parallel()
	var log tb.Log
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) {
		c.MetricsAddr = "127.0.0.1:0"
		c.Log = slog.New(slog.NewTextHandler(&log, nil))
	}})
	ctx, payer := t.Context(), bed.As("payer")
	in := payer.Execute(tb.Payment("a", 60000))
	began := time.Now()
	for range 300 {
		_, _ = bed.With("remit_GUESSED").Identity.GetCaller(ctx, &remitv1.GetCallerRequest{})
	}
	most := 21 + int(time.Since(began).Seconds())
	_, _ = payer.Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()})
	_, _ = payer.Authority.Freeze(ctx, &remitv1.FreezeRequest{})
	wantLines(t, []string{scrape(t, bed)}, `remit_refusals_total{kind="sign_in",reason="INVALID_TOKEN"} 300`,
		`remit_refusals_total{kind="approval",reason="OWN_INTENT"} 1`, `remit_refusals_total{kind="change",reason="NO_GRANT"} 1`)
	wantLines(t, []string{log.String()}, "kind=approval reason=OWN_INTENT method=/remit.v1.IntentService/Approve principal=payer credential=tk_", "kind=change", "from=127.0.0.1 ")
	if lines := strings.Count(log.String(), "kind=sign_in"); lines == 0 || lines > most || strings.Contains(log.String(), "GUESSED") {
		t.Errorf("%d lines for failed sign-ins:\n%s", lines, &log)
	}
}

func TestAnEarlierExportOfAPeriodThatWentOnProvesNothingOfTheRest(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	since := bed.As("payer").Execute(tb.Payment("early", 1)).GetProposedAt()
	until := time.Now().Add(time.Hour)
	_, early := exported(t, bed, "auditor", &remitv1.ExportRequest{Since: since, Until: timestamppb.New(until)})
	if !early.HasAllOf(since.AsTime(), until) {
		t.Fatalf("%+v", early)
	}
	late := bed.As("payer").Execute(tb.Payment("late", 9000))
	whole, f := exported(t, bed, "auditor", &remitv1.ExportRequest{})
	lines := slices.DeleteFunc(strings.SplitAfter(whole, "\n"), func(line string) bool { return strings.Contains(line, late.GetId()) })
	cut := strings.NewReplacer(
		fmt.Sprintf(`"from":0,"to":%d`, f.To), fmt.Sprintf(`"from":%d,"to":%d`, early.From, early.Period.To),
		fmt.Sprintf(`{"receipts":%d}`, f.To), fmt.Sprintf(`{"receipts":%d}`, f.To-4),
	).Replace(strings.Join(lines, ""))
	if f := must(audit.Verify(t.Context(), strings.NewReader(cut), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey))})); f.HasAllOf(since.AsTime(), until) {
		t.Error("it passes for the whole period")
	}

	ended := late.GetProposedAt()
	if _, f := exported(t, bed, "auditor", &remitv1.ExportRequest{Since: since, Until: ended}); !f.HasAllOf(since.AsTime(), ended.AsTime()) || f.Intents != 1 {
		t.Errorf("a period that has ended gives %+v", f)
	}
	if _, f := exported(t, bed, "auditor", &remitv1.ExportRequest{Since: timestamppb.New(until)}); !f.HasAllOf(until, time.Time{}) || f.Intents != 0 {
		t.Errorf("a period that has not begun gives %+v", f)
	}
}
