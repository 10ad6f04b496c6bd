package cli

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/pgtest"
)

func TestDevsLinkLeadsAnApproverToAnIntent(t *testing.T) {
	sh := newShell(t)
	dev := sh.dev("--database-url", pgtest.URL(t))
	_, rest, _ := strings.Cut(dev.stdout.String(), "Open the console as approver-a:\n  ")
	link, _, _ := strings.Cut(rest, "\n")
	jar, err := cookiejar.New(nil)
	sh.must(err)
	browser := &http.Client{Jar: jar}
	intent := sh.run(exitWaiting, "execute --json"+pay("2", "90000")).field("url")
	for _, visit := range [][2]string{{link, "invoice 2"}, {intent, "Your decision"}} {
		resp, err := browser.Get(visit[0])
		sh.must(err)
		page, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); err != nil || !strings.Contains(string(page), visit[1]) {
			t.Errorf("%s does not say %q: %v\n%s", visit[0], visit[1], err, page)
		}
	}
}
