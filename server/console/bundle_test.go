package console_test

import (
	"net/http"
	"strings"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestBundleShowsWhatChanged(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	api, operator := bed.As("operator").Authority, signedIn(t, bed, "operator")
	active := func() string { return must(api.GetBundle(t.Context(), &remitv1.GetBundleRequest{})).GetDigest() }
	first := active()
	operator.get("/bundle").says("This is the first bundle")
	bed.Install(tb.Bundle(t, tb.Timeout("19s")))
	second := active()
	bed.Install(tb.Bundle(t, tb.Timeout("18s"), tb.File("more.yaml", "# <b>bold</b>\nprincipals: {eve: {kind: agent}}\n")))

	now := operator.get("/bundle").says("Active", "the bundle before it "+second[:12], "- timeout: 19s + timeout: 18s", "more.yaml Added", "+# <b>bold</b>")
	if !strings.Contains(now.body, "digest="+second+"&amp;base="+first) || strings.Contains(now.body, "<b>bold") {
		t.Error("the history does not lead to what the second bundle changed, or a file is taken for markup")
	}
	operator.get("/bundle?digest="+second+"&base="+first).says("Not active", "- timeout: 20s + timeout: 19s").lacks("more.yaml")
	operator.get("/bundle?digest="+first).says("Not active", "What it would change", "- timeout: 18s + timeout: 20s", "more.yaml Removed")
	signedIn(t, bed, "approver-a").get("/bundle").is(http.StatusForbidden)

	large := tb.Bundle(t, tb.Timeout("18s"), tb.File("more.yaml", strings.Repeat("# a comment\n", 60_000)+"principals: {eve: {kind: agent}}\n"))
	candidate := must(api.StartShadow(t.Context(), &remitv1.StartShadowRequest{Files: large})).GetDigest()
	operator.get("/bundle?digest="+candidate).says("What it would change", "more.yaml Changed", "too large to show here").lacks("a comment")
}
