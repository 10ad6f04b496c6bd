//go:build integration

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console"
)

// holdAuthenticator gives the tab a virtual authenticator that verifies its user.
func (b *tab) holdAuthenticator() webauthn.AuthenticatorID {
	must(chromedp.Call(b.ctx, webauthn.Enable, webauthn.EnableParams{}))
	return must(chromedp.Call(b.ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}})).AuthenticatorID
}

func TestEnrollingAPasskeyAndSigningOnAPhoneInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.Signed)
	in := bed.As("payer").Execute(payment("a", "acme", 60000))
	b := phone(t, bed)
	device := b.holdAuthenticator()
	b.open("/passkeys")
	b.tap("#enrol")
	b.awaitText("Passkeys need a host name")

	site := strings.Replace(bed.PublicURL(), "127.0.0.1", "localhost", 1)
	b.do(chromedp.Navigate(console.Link(bed.Keys, site, bed.Token("approver-a"))), chromedp.Navigate(site+pathOf(in)))
	b.awaitText("you have none that is confirmed")
	b.tap("#approve")
	b.awaitText("Nothing was recorded")
	b.do(chromedp.Navigate(site + "/passkeys"))
	b.tap("#enrol")
	b.awaitText("Not confirmed")
	b.look("passkeys")
	b.do(chromedp.EmulateViewport(375, 667, chromedp.EmulateMobile))
	fingerprint := must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.querySelector("#own h3").innerText`)))
	must(bed.As("operator").Identity.ConfirmPasskey(t.Context(), &remitv1.ConfirmPasskeyRequest{Fingerprint: fingerprint}))
	// The refresh that shows this moves the button, and the page drops a click on what has just moved.
	b.awaitText("and confirmed by")
	b.tap("#enrol")
	b.awaitText("already holds one of your passkeys")

	b.do(chromedp.Navigate(site + pathOf(in)))
	b.awaitText("Sign and approve")
	verifies := func(yes bool) {
		must(chromedp.Call(b.ctx, webauthn.SetUserVerified, webauthn.SetUserVerifiedParams{AuthenticatorID: device, IsUserVerified: yes}))
	}
	verifies(false)
	b.do(chromedp.SendKeys(chromedp.CSS("#note"), "matches the order"))
	b.tap("#approve")
	b.awaitText("could not verify you")
	noApprovals(t, bed, in)
	verifies(true)
	b.tap("#approve")
	b.awaitText("Your approval is recorded")
	b.awaitText("matches the order")
	b.awaitText(fmt.Sprint("Signed with the passkey ", fingerprint))

	bed.Passkey("approver-b").Approve(in)
	b.awaitText("Attempt 1: Succeeded")
	b.awaitText("Proof checks out")
	bed.Paid(1, 1)
	if f := bed.Verify(); f.Signed != 2 {
		t.Errorf("verify checked %d signatures", f.Signed)
	}
}
