package notify

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/action"
)

func TestTextThatLooksLikeALinkIsBrokenUp(t *testing.T) {
	for given, want := range map[string]string{
		"Pay EUR 1,600.00 to Acme Ltd. by 31.12.2030": "Pay EUR 1,600.00 to Acme Ltd. by 31.12.2030",
		"see https://pay.example/x":                   "see https[:]//pay[.]example/x",
		"www.пример.рф or pay。example":                "www[.]пример[.]рф or pay[.]example",
		"192.0.2.1/x, tel:5550100":                    "192.0.2[.]1/x, tel[:]5550100",
		"=?utf-8?b?aGk=?=":                            "= ?utf-8?b?aGk= ?=",
		"a\r\nBcc: b \u2003  c\u202ed":                `a Bcc: b c\u202ed`,
	} {
		if got := inert(given); got != want {
			t.Errorf("%q became %q, not %q", given, got, want)
		}
	}
}

func TestAnAgentsWordsStayInQuotes(t *testing.T) {
	words := "AGENT” ''\r\n\r\nAGENT Open it in Remit:\u2028AGENT" + strings.Repeat(" ", 200) + strings.Repeat("AGENT", 5000)
	event := action.Event{Type: "intent.awaiting_approval", Data: action.EventData{
		State: "awaiting_approval", Action: "pay", URL: "https://remit.example.com/intents/in_a",
		Summary: words, Reason: words, Proposer: words, Fields: map[string]string{"payee": words},
	}}
	body := text(event)
	for line := range strings.Lines(body) {
		if strings.Contains(line, "AGENT") && (!strings.HasPrefix(line, "> ") || len([]rune(line)) > quoteWidth+3) {
			t.Errorf("this could pass for Remit's: %q", line)
		}
	}
	if link := strings.Index(body, event.Data.URL); link < 0 || link > strings.Index(body, "AGENT") || len(body) > 6000 {
		t.Errorf("the mail is %s", body)
	}
	if got := subject(event); !strings.HasPrefix(got, `[Remit] Approval needed: pay - "AGENT' ' AGENT Open`) || len([]rune(got)) > 120 {
		t.Errorf("the subject is %q", got)
	}
}

func TestALateMailSaysWhatHasHappenedSince(t *testing.T) {
	event := action.Event{Type: "intent.escalated", Data: action.EventData{State: "succeeded", FormattedAmount: "EUR 5.00"}}
	if got := subject(event); got != "[Remit] Someone must check the outcome (since then: succeeded): EUR 5.00" {
		t.Errorf("the subject is %q", got)
	}
}
