package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server"
)

type delivery struct {
	path   string
	header http.Header
	body   []byte
}

// receiver answers the first so many webhooks with 503, and returns a function that waits for the next.
func receiver(t *testing.T, refusals int32) (url string, next func() delivery) {
	deliveries := make(chan delivery, 100)
	var count atomic.Int32
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deliveries <- delivery{r.URL.Path, r.Header, must(io.ReadAll(r.Body))}
		if count.Add(1) <= refusals {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(s.Close)
	return s.URL, func() delivery {
		select {
		case d := <-deliveries:
			return d
		case <-time.After(tb.Patience):
			t.Fatal("no webhook came")
			return delivery{}
		}
	}
}

var public = tb.Options{Configure: func(c *server.Config) { c.PublicURL = "https://remit.example.com" }}

func TestWebhooksAreSignedAndTriedAgain(t *testing.T) {
	t.Parallel()
	const secret = "whsec_c2l4dGVlbi1hbmQtZWlnaHQtbW9yZS1ieXRlcw=="
	url, next := receiver(t, 1)
	bed := tb.New(t, public, inventory(""), tb.Recovery("give_up: 1s"), tb.File("notify.yaml", `
targets:
  chat: {http: {url: "`+url+`", webhook_secret: "${HOOK_SECRET}"}}
notify:
  people: {target: chat, path: /remit}`))
	bed.Env.Store("HOOK_SECRET", secret)
	bed.Start()
	expect := func(kind, link string) delivery {
		t.Helper()
		d := next()
		if err := must(standardwebhooks.NewWebhook(secret)).Verify(d.body, d.header); err != nil {
			t.Errorf("the signature: %v", err)
		}
		var event struct {
			Type string
			Data struct{ URL string }
		}
		if err := json.Unmarshal(d.body, &event); err != nil || d.path != "/remit" || event.Type != kind || event.Data.URL != "https://remit.example.com"+link {
			t.Fatalf("got %s at %s, want %s", d.body, d.path, kind)
		}
		return d
	}
	payer := bed.As("payer")
	payer.Execute(tb.Payment("quiet", 1))
	waiting := payer.Execute(tb.Payment("large", 60000))
	first, again := expect("intent.awaiting_approval", "/intents/"+waiting.GetId()), expect("intent.awaiting_approval", "/intents/"+waiting.GetId())
	if !strings.Contains(string(first.body), `"formatted_amount":"EUR 600.00"`) {
		t.Errorf("the event is %s", first.body)
	}
	if first.header.Get("Webhook-Id") != again.header.Get("Webhook-Id") {
		t.Error("the second try has another id")
	}
	bed.Bank.Fail(bank.LoseRequest)
	expect("intent.escalated", "/intents/"+payer.Execute(tb.Payment("lost", 1)).GetId())
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", Cents: 5})
	reconcile(t, bed)
	expect("break.opened", "/breaks")
}

func TestTheSlackExampleKeepsAnAgentsWordsPlain(t *testing.T) {
	t.Parallel()
	url, next := receiver(t, 0)
	bed := tb.New(t, public, payeeField, financeTerms(`"reason": $"{input.params.to} is new"`), tb.File("notify.yaml", string(must(os.ReadFile("../examples/slack/notify.yaml")))))
	bed.Env.Store("SLACK_WEBHOOK_URL", url+"/services/T0/B0/abcdef")
	in := bed.As("payer").Execute(withParam(tb.Payment("a", 60000), "to", "<!channel>"))
	d := next()
	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	if err := json.Unmarshal(d.body, &message); err != nil || d.path != "/services/T0/B0/abcdef" || len(message.Blocks) != 2 {
		t.Fatalf("got %s at %s", d.body, d.path)
	}
	link, words := message.Blocks[0].Text, message.Blocks[1].Text
	if !strings.Contains(link.Text, in.GetUrl()) || strings.Contains(link.Text+message.Text, "channel") || words.Type != "plain_text" || !strings.Contains(words.Text, "<!channel>\nEUR 600.00\nWaiting for: finance\npayee: <!channel>\nwhy: <!channel> is new") {
		t.Errorf("got %s", d.body)
	}
	if date := fmt.Sprintf("<!date^%d^{date_short_pretty} {time}|", in.GetDeadline().GetSeconds()); !strings.Contains(link.Text, date) {
		t.Errorf("%s lacks %s", link.Text, date)
	}
}
