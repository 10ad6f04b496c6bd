//go:build integration

package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestRevokingInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t, mayDelegate...)
	worker := bed.With(subAgent(t, bed.As("payer"), "pay-invoices", "worker").GetToken())
	for _, name := range []string{"a", "b", "c", "d", "e", "frozen"} {
		subAgent(t, bed.As("payer"), "pay-invoices", name)
	}
	must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "payer/frozen"}))
	bed.Install(tb.Bundle(t, mayDelegate[0]))
	b := newTab(t, bed)
	b.signIn("operator")
	for name, path := range map[string]string{"changed": "/bundle", "below": "/authority?grant=pay-invoices"} {
		b.open(path)
		b.look(name)
	}
	b.open("/authority")
	b.look("sub-agents")
	b.do(chromedp.Click(chromedp.CSS(`[aria-label="Revoke pay-invoices"]`)))
	b.awaitText("7 delegated below it")
	b.look("revoking")

	// Enter in the field revokes nothing. Tab and Enter do.
	b.do(chromedp.SendKeys(chromedp.CSS("#reason"), "retired\r"))
	tb.Is(t, worker.Execute(payment("a", "acme", 1)), remitv1.State_STATE_SUCCEEDED)
	b.do(chromedp.KeyEvent("\t\r"))
	b.awaitText("have ended for good")
	tb.Is(t, worker.Execute(payment("b", "acme", 1)), remitv1.State_STATE_DENIED)
}

func TestARefreshDoesNotPutANewerFreezeUnderTypedTextInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t, secondOperator)
	freeze := func(who, reason string) {
		must(bed.As(who).Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "payer", Reason: reason}))
	}
	held := bed.As("payer").Propose(payment("a", "acme", 4200))
	freeze("deputy", "odd spending")
	bed.As("payer").ExecuteID(held.GetId(), 1)
	b := newTab(t, bed)
	b.signIn("deputy")
	b.open("/freeze")
	b.awaitText("1 intent, EUR 42.00")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=thaw-reason]"), "spending explained"))
	freeze("operator", "key leaked")
	b.awaitText("operator froze it again")
	if !b.holds(`document.querySelector('[name=thaw-reason]').value == '' && document.querySelector('#overtaken').innerText.includes('spending explained')`) {
		t.Error("the text is lost, or stands under the newer freeze")
	}
	b.do(chromedp.KeyEvent("\r"))
	b.look("frozen-twice")
	bed.Paid(0, 0)

	b.do(chromedp.SendKeys(chromedp.CSS("[name=thaw-reason]"), "key replaced\r"))
	b.awaitText("Thawed.")
	bed.As("payer").Await(held.GetId(), remitv1.State_STATE_SUCCEEDED)
}
