//go:build integration

package console_test

import (
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

func TestSearchInChromiumTakesTheBrowsersZoneAndExportsWhatTheFormShows(t *testing.T) {
	t.Parallel()
	bed := newBed(t, payeeAndInvoice)
	bed.As("payer").Execute(payment("1", "Northwind Paper", 2500))
	bed.As("payer").Execute(payment("2", "Contoso Freight", 60000))
	b := newTab(t, bed)
	must(chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"}))
	b.signIn("auditor")
	b.open("/search?since=2020-01-01")
	b.awaitText("times are in UTC")
	b.await("document.querySelector('#zones option') && document.querySelector('.row time').innerText.endsWith('UTC')")

	b.do(chromedp.Click(chromedp.CSS("nav [href='/search']")))
	b.awaitText("times are in Asia/Tokyo")
	b.await("document.querySelector('.row time').innerText.endsWith('JST')")
	b.look("search-with-fields")

	// The page stays where it is during a download, so the request is caught and made by a script.
	b.await(`(document.querySelector('#filters').onsubmit = (event) => {
		event.preventDefault();
		fetch(event.submitter.formAction + '?' + new URLSearchParams(new FormData(event.target))).then((r) => r.text()).then((text) => window.csv = text);
	})`)
	b.do(chromedp.SendKeys(chromedp.CSS("#find"), "north"))
	b.tap("[formaction='/intents.csv']")
	b.await("window.csv")
	if !b.holds("csv.includes('Northwind') && csv.includes('Asia/Tokyo') && !csv.includes('Contoso')") {
		t.Error("the CSV does not go by what was typed")
	}
}
