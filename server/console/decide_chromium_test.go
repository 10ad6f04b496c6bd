//go:build integration

package console_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console"
)

func (b *tab) centre(selector string) (x, y float64) {
	at := must(chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(
		"((r) => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector(%q).getBoundingClientRect())", selector))))
	return at[0], at[1]
}

func phone(t *testing.T, bed *tb.Bed) *tab {
	b := newTab(t, bed)
	b.do(chromedp.EmulateViewport(375, 667, chromedp.EmulateMobile))
	b.signIn("approver-a")
	return b
}

func TestAPhonesFirstScreenHasTheDecisionAndADoubleTapApprovesOnceInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t, withFields, tb.Replace(`"count": 2`, `"count": 2, "reason": "it is over EUR 500"`))
	first, second := bed.As("payer").Execute(payment("1042", "Northwind Paper", 60000)), bed.As("payer").Execute(payment("1043", "acme", 60000))
	b := phone(t, bed)
	b.open(pathOf(first))
	for _, part := range []string{"h1", ".amount", ".glance", ".needs", "#outlook", "#reject", "#approve"} {
		if !b.holds(fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().bottom <= innerHeight", part)) {
			t.Errorf("%s is not on the first screen", part)
		}
	}
	b.awaitText("it is over EUR 500")
	x, y := b.centre("#approve")
	for range 3 {
		b.do(chromedp.MouseClickXY(x, y))
		time.Sleep(300 * time.Millisecond)
	}
	b.awaitText("Your approval is recorded")
	if in := tb.Is(t, bed.As("payer").Get(first.GetId()), remitv1.State_STATE_AWAITING_APPROVAL); len(in.GetApprovals()) != 1 {
		t.Errorf("approvals: %v", in.GetApprovals())
	}
	noApprovals(t, bed, second)
	b.tap("#next")
	b.await(fmt.Sprintf("location.pathname == %q", pathOf(second)))
}

func TestTheInboxDoesNotMoveUnderAFingerInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	gone, stays := bed.As("payer").Execute(payment("a", "gone", 60000)), bed.As("payer").Execute(payment("b", "stays", 60000))
	b := phone(t, bed)
	row := fmt.Sprintf("[href=%q]", pathOf(stays))
	_, before := b.centre(row)
	bed.As("payer").Execute(payment("c", "new", 60000))
	must(bed.As("payer").Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: gone.GetId()}))
	must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Target: "bank"}))
	b.await("document.querySelector('.row.gone')")
	b.awaitText("The freezes have changed")
	if _, after := b.centre(row); after != before || b.holds("document.querySelector('#list').innerText.includes('to new')") {
		t.Errorf("the row has moved from %v to %v, or a new one has come", before, after)
	}
	b.tap("#changed")
	b.await("document.querySelector('#list').innerText.includes('to new') && !document.querySelector('.gone')")
}

func TestTextOutlivesAnotherPersonsDecisionInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("payer").Execute(payment("a", "acme", 60000))
	b := phone(t, bed)
	b.open(pathOf(in) + "/reject")
	b.do(chromedp.SendKeys(chromedp.CSS("#note"), "the goods never came"))
	must(bed.As("approver-b").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: in.GetId(), Note: "no order"}))
	b.await("document.querySelector('#overtaken').innerText.includes('the goods never came')")
	b.awaitText("approver-b rejected it (no order)")
}

func TestATabDoesNotDecideAsWhoeverSignedInSinceInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("payer").Execute(payment("a", "acme", 60000))
	b := phone(t, bed)
	b.open(pathOf(in))
	// The browser's cookies change behind the page, as they do when another tab signs in.
	link := must(url.Parse(console.Link(bed.Keys, bed.PublicURL(), bed.Token("approver-b")))).RequestURI()
	b.holds(fmt.Sprintf("fetch(%q)", link))
	b.awaitText("now signed in as someone else")
	b.tap("#approve")
	b.awaitText("That page was for approver-a")
	noApprovals(t, bed, in)
}
