//go:build integration

package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console"
)

func TestEveryBatchPageInChromium(t *testing.T) {
	t.Parallel()
	bed, tour := batchTour(t)
	newTab(t, bed).walk(tour)
}

func TestAPausedBatchInChromium(t *testing.T) {
	t.Parallel()
	bed, b := pausedOrder(t)
	newTab(t, bed).walk([]stop{{name: "batch-paused", who: "operator", path: batchPath(b)}})
}

func TestLeavingAMemberOutAndSigningOnceOnAPhoneInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.Replace(`"count": 2}`, `"count": 1, "signed": true}`))
	b := phone(t, bed)
	device := b.holdAuthenticator()
	site := strings.Replace(bed.PublicURL(), "127.0.0.1", "localhost", 1)
	b.do(chromedp.Navigate(console.Link(bed.Keys, site, bed.Token("approver-a"))), chromedp.Navigate(site+"/passkeys"))
	b.tap("#enrol")
	b.awaitText("Not confirmed")
	fingerprint := must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.querySelector("#own h3").innerText`)))
	must(bed.As("operator").Identity.ConfirmPasskey(t.Context(), &remitv1.ConfirmPasskeyRequest{Fingerprint: fingerprint}))
	signatures := func() int {
		return int(must(chromedp.Call(b.ctx, webauthn.GetCredentials, webauthn.GetCredentialsParams{AuthenticatorID: device})).Credentials[0].SignCount)
	}
	before := signatures()

	b.do(chromedp.Navigate(site))
	b.awaitText("Nothing waits for you")
	batch := bed.As("payer").ExecuteBatch(tb.Payments("pay", 60000, 70000, 80000))
	b.awaitText("A batch of 3 members")
	b.do(chromedp.KeyEvent("j\r"))
	b.awaitText("Sign and approve all")
	b.tap("#leave-out")
	b.awaitText("Tick the members to leave out")
	b.tap("#tick-2")
	b.tap("#continue")
	b.awaitText("You approve 2 members, for EUR 1,400.00")
	b.look("batch-confirm")
	b.do(chromedp.EmulateViewport(375, 667, chromedp.EmulateMobile))
	b.tap("#confirm")
	b.awaitText("You approved 2 members. You rejected 1 member.")
	b.awaitText("Succeeded: 2")
	bed.As("payer").AwaitBatch(batch.GetId(), batchPartial)
	paidJust(t, bed, 60000, 80000)
	if n := signatures() - before; n != 1 {
		t.Errorf("the device signed %d times", n)
	}
	b.do(chromedp.Navigate(site + pathOf(batch.GetMembers()[2])))
	b.awaitText("in one signature for 2 of its batch's members")
	b.awaitText("Proof checks out")
	bed.Verify()
}
