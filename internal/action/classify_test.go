package action_test

import (
	"context"
	"strings"
	"testing"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

func TestEachKindOfReplyGetsItsOutcome(t *testing.T) {
	t.Parallel()
	const (
		succeeded, processing, failed = intent.OutcomeSucceeded, intent.OutcomeProcessing, intent.OutcomeFailed
		refused, retry, unknown       = intent.OutcomeRefused, intent.OutcomeRetry, intent.OutcomeUnknown
	)
	plain, status := declare(t), example(t)
	overlapping := declare(t, "status: {succeeded: to_number(record.n) > 1, failed: to_number(record.n) > 2}")
	replies := declare(t, `replies:
      unknown: response.status == 400 and response.body.type == "idempotency_error"
      refused: response.status == 409 or response.status == 418
      retry: response.status in {418, 503} or "x-later" in object.keys(response.headers)`)
	indirect := declare(t, `status: {succeeded: 'object.get(input, ["response", "status"], 200) == 200'}`)
	cut := func(status int, outcome intent.Outcome) connector.Reply {
		return connector.Reply{Reply: intent.Reply{Outcome: outcome, Status: status}}
	}
	later := answer(403, refused, "")
	later.Headers = map[string]string{"x-later": "1"}

	for n, c := range []struct {
		action *action.Action
		reply  connector.Reply
		want   intent.Outcome
		// lingers says that no passing of time may close the attempt.
		lingers bool
	}{
		{plain, answer(200, succeeded, "\xff"), succeeded, false},
		{plain, answer(500, unknown, ""), unknown, true},
		{status, answer(200, succeeded, `{"status":"processing"}`), processing, false},
		{status, answer(200, succeeded, `{"status":"declined"}`), failed, false},
		{status, answer(202, processing, ``), processing, false},
		{status, answer(422, refused, `{"status":"settled"}`), refused, false},
		{status, answer(500, unknown, `{"status":"declined"}`), unknown, true},
		{status, answer(200, succeeded, `{"status":"secret"}`), unknown, true},
		{status, answer(200, succeeded, `{}`), unknown, true},
		{status, answer(204, succeeded, ``), unknown, true},
		{status, answer(200, succeeded, `"secret\u0000"`), unknown, true},
		{status, answer(200, succeeded, `{"status":"decl`), unknown, true},
		{status, answer(200, succeeded, `{"status":"settled","status":"declined"}`), unknown, true},
		{status, answer(200, succeeded, `{"status":"declined","n":1e680507880}`), failed, false},
		{status, answer(200, succeeded, `{"status":1e680507880}`), unknown, true},
		{overlapping, answer(200, succeeded, `{"n":1e680507880}`), unknown, true},
		{status, cut(200, succeeded), unknown, true},
		{indirect, answer(201, succeeded, `{}`), unknown, true},
		{overlapping, answer(200, succeeded, `{"n":3}`), unknown, true},
		{overlapping, answer(200, succeeded, `{"n":"secret"}`), unknown, true},
		{replies, answer(200, succeeded, `{}`), succeeded, false},
		{replies, answer(400, refused, `{"type":"card_error"}`), refused, false},
		{replies, answer(400, refused, `{"type":"idempotency_error"}`), unknown, false},
		{replies, answer(400, refused, `"<html>"`), unknown, false},
		{replies, cut(400, refused), unknown, false},
		{replies, cut(0, retry), retry, false},
		{replies, answer(409, unknown, ``), refused, false},
		{replies, answer(503, unknown, ``), retry, false},
		{replies, answer(418, unknown, ``), unknown, false},
		{replies, later, retry, false},
	} {
		expired, cancel := context.WithCancel(t.Context())
		cancel()
		got := bind(t, c.action, payment).Classify(expired, c.reply)
		if got.Outcome != c.want || got.ServerError != c.lingers || strings.Contains(got.Message, "secret") || string(got.Body) != string(c.reply.Body) {
			t.Errorf("case %d, %d %s: got %+v, want %s", n, c.reply.Status, c.reply.Body, got, c.want)
		}
	}
}
