//go:build integration

package console_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console"
)

var screenshots = flag.String("screenshots", "", "a `folder` for a picture of every page")

// tab is a real browser. It fails the test on an uncaught exception or a breach of the content policy.
type tab struct {
	t   *testing.T
	ctx context.Context
	bed *tb.Bed

	mu         sync.Mutex
	complaints []string
}

func newTab(t *testing.T, bed *tb.Bed) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.StartTimeout(tb.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	b := &tab{t: t, bed: bed}
	b.ctx, stop = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			b.complaints = append(b.complaints, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				b.complaints = append(b.complaints, e.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		if stop(); len(b.heard()) > 0 {
			t.Error("the browser complained")
		}
	})
	if err := chromedp.Do(b.ctx); err != nil {
		t.Fatal(err)
	}
	return b
}

// heard takes the complaints so far.
func (b *tab) heard() (list []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	list, b.complaints = b.complaints, nil
	for _, complaint := range list {
		b.t.Log(complaint)
	}
	return list
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, tb.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) signIn(principal string) {
	b.do(chromedp.Navigate(console.Link(b.bed.Keys, b.bed.PublicURL(), b.bed.Token(principal))))
}

func (b *tab) open(path string) { b.do(chromedp.Navigate(b.bed.PublicURL() + path)) }

// holds is false while a page is being left.
func (b *tab) holds(condition string) bool {
	holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
	return holds && err == nil
}

func (b *tab) await(condition string) {
	b.t.Helper()
	tb.Eventually(b.t, condition, func() bool { return b.holds("document.readyState == 'complete' && " + condition) })
}

func (b *tab) awaitText(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// tap takes a person's time to see where something is. The page drops a click that comes sooner after a move.
func (b *tab) tap(selector string) {
	b.t.Helper()
	time.Sleep(750 * time.Millisecond)
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) theme(name string) {
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}}))
}

// axe is the accessibility checker. `npm ci` in testdata installs it.
var axe = sync.OnceValue(func() string { return string(must(os.ReadFile("testdata/node_modules/axe-core/axe.min.js"))) })

func (b *tab) audit(what string) {
	b.t.Helper()
	if !b.holds("window.axe") {
		must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](axe()+"; true")))
	}
	must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](`window.faults = undefined;
		axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"], preload: false}).then(
			(found) => found.passes.length < 5 ? "nothing was checked" : found.violations.flatMap((v) => v.nodes.map((n) => v.id + ": " + n.html + " " + n.failureSummary)).join("\n"),
			String).then((text) => window.faults = text); true`)))
	b.await("window.faults !== undefined")
	if faults := must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("window.faults"))); faults != "" {
		b.t.Errorf("%s is not accessible:\n%s", what, faults)
	}
}

// look checks the page at both widths and in both themes.
func (b *tab) look(name string) {
	for _, size := range [][2]int64{{1280, 800}, {375, 740}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]))
		if !b.holds("document.documentElement.scrollWidth <= innerWidth && [...document.images].every(i => i.naturalWidth > 0 && !i.onerror)") {
			b.t.Errorf("%s is wider than %d, or has an image that it should not", name, size[0])
		}
		for theme, ink := range map[string]string{"light": "rgb(21, 26, 34)", "dark": "rgb(232, 235, 240)"} {
			b.theme(theme)
			b.await(fmt.Sprintf("getComputedStyle(document.body).color == %q", ink))
			// Contrast goes by the theme and the size of targets by the width, so two of the four cover all.
			if (size[0] == 375) == (theme == "dark") {
				b.audit(fmt.Sprintf("%s at %d, %s", name, size[0], theme))
			}
			if *screenshots != "" {
				file := filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, size[0], theme))
				must(0, os.WriteFile(file, must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644))
			}
		}
	}
}

// walk looks at each page of a tour.
func (b *tab) walk(tour []stop) {
	who := ""
	for _, stop := range tour {
		if stop.who != who {
			who = stop.who
			b.signIn(who)
		}
		b.open(stop.path)
		b.await(fmt.Sprintf("document.querySelector('.who bdi').textContent == %q", who))
		b.look(stop.name)
	}
}

func TestEveryPageInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	b := newTab(t, s.Bed)
	b.open("/")
	b.look("signin")
	b.walk(s.tour())
	b.do(chromedp.Click(chromedp.CSS("#everything")), chromedp.Click(chromedp.CSS("#freeze")))
	b.awaitText("Holds everything")
	b.look("frozen")
}

func TestApprovingOnAPhoneInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	b := newTab(t, bed)
	b.do(chromedp.EmulateViewport(375, 740, chromedp.EmulateMobile))
	b.open("/")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=token]"), bed.Token("approver-a")+"\r"))
	b.awaitText("Nothing waits for you")

	in := bed.As("payer").Execute(payment("a", hostileName, 60000))
	b.awaitText("Needs 2 of finance")
	b.tap(".row")
	b.awaitText("Your decision")
	b.tap("#call summary")
	b.await("document.querySelector('#call').open")
	if !b.holds(`document.querySelector('.call').innerText.includes('<img src=x onerror=alert(1)>U+202EemcaU+200B') && document.cookie == ''`) {
		t.Error("the call is not shown as text, or a script can read the session")
	}

	// Enter decides nothing, and another's approval arrives without costing the note.
	b.do(chromedp.SendKeys(chromedp.CSS("#note"), "checked\r"))
	bed.As("approver-b").Approve(in)
	b.await("document.querySelector('#decision').innerText.includes('approver-b')")
	if !b.holds("document.activeElement.id == 'note' && document.activeElement.value == 'checked'") {
		t.Error("the update lost the note or the focus")
	}
	tb.Is(t, bed.As("payer").Get(in.GetId()), remitv1.State_STATE_AWAITING_APPROVAL)
	b.tap("#approve")
	b.awaitText("Attempt 1: Succeeded")
	b.awaitText("Proof checks out")
	b.awaitText("checked")
	bed.Paid(1, 1)

	bed.Stop(time.Second)
	b.awaitText("may be out of date")
}

func TestKeyboardAloneInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	escalated := escalate(bed, "lost")
	first := bed.As("payer").Execute(payment("a", "acme", 60000))
	second := bed.As("payer").Execute(payment("b", "acme", 60000))
	b := newTab(t, bed)
	b.signIn("approver-a")
	b.do(chromedp.KeyEvent("jjkj\r"))
	b.await(fmt.Sprintf("location.pathname == %q", pathOf(second)))
	b.await("document.querySelector('#reject')")
	b.do(chromedp.KeyEvent("d\t\r"))
	b.awaitText("Reject this?")
	b.do(chromedp.KeyEvent("d\t \tgo jog\r\t\r"))
	b.awaitText("go jog); nothing was sent")
	b.do(chromedp.KeyEvent("n"))
	b.await(fmt.Sprintf("location.pathname == %q", pathOf(first)))
	b.do(chromedp.KeyEvent("d\t\t\r"))
	b.awaitText("Your approval is recorded")

	b.do(chromedp.KeyEvent("ge"))
	b.awaitText("Look and resolve")
	b.do(chromedp.KeyEvent("j\r"))
	b.awaitText("Did it happen?")
	b.do(chromedp.KeyEvent("d\t \tseen\t\r"))
	bed.As("payer").Await(escalated.GetId(), remitv1.State_STATE_SUCCEEDED)
	b.awaitText("rests on the word of approver-a")

	b.do(chromedp.KeyEvent("?"))
	b.awaitText("Next and previous row")
	b.do(chromedp.KeyEvent("/"))
	b.await("document.activeElement.id == 'find'")
}

// Cookies ignore ports, so SameSite does not stop this neighbour. The check on origins must.
func TestAnotherOriginCannotFrameOrSubmitInChromium(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("payer").Execute(payment("a", "acme", 60000))
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<html><iframe src="`+in.GetUrl()+`"></iframe><form method="post" action="`+in.GetUrl()+`/reject"><button>Go</button></form>`)
	}))
	defer other.Close()
	b := newTab(t, bed)
	b.signIn("approver-a")
	b.do(chromedp.Navigate(other.URL))
	tb.Eventually(t, "the browser to refuse the frame", func() bool { return strings.Contains(strings.Join(b.heard(), " "), "frame-ancestors") })
	b.do(chromedp.Click(chromedp.CSS("button")))
	b.awaitText("cross-origin request")
	tb.Is(t, bed.As("payer").Get(in.GetId()), remitv1.State_STATE_AWAITING_APPROVAL)
}
