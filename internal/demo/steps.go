package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/remit/remit/client"
	"github.com/remit/remit/receipts"
)

// payDirectly is a client with the bank's token and no Remit.
func (s *stage) payDirectly(ctx context.Context, i invoice) (status string, err error) {
	body := fmt.Sprintf(`{"reference": %q, "to": %q, "cents": %d}`, i.Number, i.To, i.Cents)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.bankURL+"/accounts/"+i.From+"/payments", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + bankToken}, "Content-Type": {"application/json"}}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	return response.Status, response.Body.Close()
}

// pay has the payer pay an invoice, expects it in the books, and returns its receipts.
func (s *stage) pay(ctx context.Context, i invoice) (intent *client.Intent, story []receipts.Receipt, err error) {
	payer := s.as["payer"]
	intent, err = payer.Execute(ctx, i.proposal("invoice/"+i.Number))
	if err != nil {
		return nil, nil, err
	}
	s.expect(intent.GetId(), i)
	story, err = storyOf(ctx, payer, intent.GetId())
	return intent, story, err
}

func storyOf(ctx context.Context, reader *client.Client, id string) (story []receipts.Receipt, err error) {
	stored, err := reader.Receipts(ctx, id)
	for _, receipt := range stored {
		parsed, parseErr := receipts.Parse([]byte(receipt.GetBody()))
		story = append(story, parsed)
		err = errors.Join(err, parseErr)
	}
	return story, err
}

func find(story []receipts.Receipt, kind receipts.Kind, outcome string) int {
	return slices.IndexFunc(story, func(r receipts.Receipt) bool { return r.Kind == kind && r.Outcome == outcome })
}

// path lists the states that an intent went through.
func path(story []receipts.Receipt) string {
	var states []string
	for _, r := range story {
		if r.State != "" {
			states = append(states, strings.ToUpper(r.State))
		}
	}
	return strings.Join(states, " -> ")
}

func state(intent *client.Intent) string {
	return strings.TrimPrefix(intent.GetState().String(), "STATE_")
}

func unexpected(wanted string, got error) error {
	if got == nil {
		got = errors.New("success")
	}
	return fmt.Errorf("expected %s, but got: %w", wanted, got)
}
