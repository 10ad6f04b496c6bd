package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// These trials test how an action reads its target's answers.

// strangers404 is the one trial that asks the target nothing, and so needs no new thing.
const strangers404 = "proxy-404"

// strangers are the ways in which something in front of a target says that it has no route.
var strangers = []stranger{
	{name: "an empty body"},
	{name: "plain text", contentType: "text/plain", body: `"404 page not found\n"`},
	{name: "a page of HTML", contentType: "text/html", body: `"<html><head><title>404 Not Found</title></head><body><h1>Not Found</h1></body></html>"`},
	{name: "a gateway's JSON", contentType: "application/json", body: `{"message": "no route matches this request"}`},
	{name: "a gateway's bare Not Found", contentType: "application/json", body: `{"message": "Not Found"}`},
	{name: "a framework's answer to any unknown path", contentType: "application/json", body: `{"detail": "Not Found"}`},
}

// stranger stands in for the target, and answers every read with its own 404.
type stranger struct {
	connector.Connector
	name, contentType, body string
}

func (s stranger) Read(context.Context, connector.Envelope, connector.Request) (connector.Reply, error) {
	reply := intent.Reply{Outcome: intent.OutcomeRefused, Status: http.StatusNotFound, Body: []byte(s.body)}
	return connector.Reply{Reply: reply, Answered: true, Headers: map[string]string{"content-type": s.contentType}}, &connector.ReplyError{Reply: reply}
}

func proxyAnswers(ctx context.Context, s *subject) (string, error) {
	const advice = "test something in the body or the headers that only the target says"
	for _, proxy := range strangers {
		switch finding, _ := s.instance.ReadBack(ctx, proxy, s.env); finding.Found {
		case intent.FoundNothing:
			return "", breachf("readback.absent holds of a 404 with %s, so Remit could send the call again; %s", proxy.name, advice)
		case intent.FoundGone:
			return "", breachf("readback.gone holds of a 404 with %s, so Remit would report a deletion; %s", proxy.name, advice)
		}
	}
	return fmt.Sprintf("none of %d such answers passed for the target's", len(strangers)), nil
}

func finalReply(ctx context.Context, s *subject) (string, error) {
	f := s.release(ctx, 1)
	switch {
	case f.reply().Outcome != intent.OutcomeSucceeded:
		return "", fmt.Errorf("%v, and did not count as a success; give params that the target accepts, or mend replies.succeeded", f)
	case !s.rules.Readback:
		return "the reply counts as a success; with no readback, only the target can show the effect", nil
	}
	if _, err := s.awaitRecord(ctx, f); err != nil {
		return "", err
	}
	if found := s.readBack(ctx).Found; found == intent.FoundProcessing {
		return "", breachf("the reply counts as a success while the target's record is still processing; remove replies.succeeded")
	}
	return "the reply counts as a success, and there is one record", s.staysOne(ctx)
}

func pollToTheEnd(ctx context.Context, s *subject) (string, error) {
	f := s.release(ctx, 1)
	reply := f.reply()
	switch {
	case reply.Outcome != intent.OutcomeProcessing:
		return "", fmt.Errorf("%v, so there was nothing to poll; give params that take the target some time", f)
	case reply.Poll == "":
		return "", breachf("the reply gives nothing to poll: %s", reply.Message)
	}
	for {
		finding, _ := s.instance.Poll(ctx, s.Target, s.env, s.call, reply.Poll) // the finding says it too
		waited := time.Since(f.left)
		switch {
		case finding.Found == intent.FoundSucceeded && s.rules.Readback:
			return fmt.Sprintf("the work was done after %s, and there is one record", round(waited)), s.exactlyOne(ctx, f)
		case finding.Found == intent.FoundSucceeded:
			return fmt.Sprintf("the work was done after %s", round(waited)), nil
		case finding.Found == intent.FoundFailed:
			return "", errors.New("the target says that the work failed; give params that succeed")
		case waited >= s.Wait && finding.Found == intent.FoundError:
			return "", breachf("the work cannot be followed: %s", finding.Message)
		case waited >= s.Wait:
			return "", fmt.Errorf("the work was still going on after %s; raise --wait", s.Wait)
		}
		if err := sleep(ctx, pauseAfter(waited)); err != nil {
			return "", err
		}
	}
}
