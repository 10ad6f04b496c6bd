//go:build integration

package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestDoingATaskOnAPhoneInChromium(t *testing.T) {
	t.Parallel()
	w := openClaim(t, newOffice(t), "claim-7")
	hearing := openHearing(t, w.Bed)
	research := openWork(t, w.Bed, "research", "tides")
	b := newTab(t, w.Bed)
	b.signIn("dana")
	b.look("inbox-tasks")
	b.tap(".row")
	b.awaitText("Your answer")
	b.look("task")

	// The look leaves the tab as wide as a phone. Enter in a field sends nothing.
	typeIn := func(name, text string) { b.do(chromedp.SendKeys(chromedp.CSS("[name='"+name+"']"), text)) }
	typeIn("result.cents", "1,000\r")
	typeIn("result.remarks", "Two\rlines")
	typeIn("result.parts.0", "roof")
	b.tap("[name=add-row]")
	b.await("document.activeElement.name == 'result.parts.1'")
	typeIn("result.parts.1", "glass")
	b.tap("#send")
	b.awaitText("Write a whole number")
	b.await("document.activeElement.id == 'wrong'")
	b.look("task-wrong")

	b.await("(document.getElementById('result.cents').value = '1000') && (document.getElementById('result.seen_on').value = '2030-01-31')")
	b.tap("[name='result.covered'][value=false]")
	b.tap("#send")
	b.awaitText("Your result is recorded")
	b.look("task-sent")
	if got, want := w.assessment(), `{"cents":1000,"covered":false,"parts":["roof","glass"],"remarks":"Two\nlines","seen_on":"2030-01-31"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	b.walk([]stop{
		{name: "task-waves", who: "dana", path: research.path("lead")},
		{name: "run-shapes", who: "desk", path: "/runs/" + hearing.run},
		{name: "run-cancel", who: "desk", path: "/runs/" + hearing.run + "/cancel"},
		{name: "runs-filtered", who: "desk", path: "/runs?state=open"},
	})
}
