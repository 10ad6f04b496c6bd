package httpconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

func outcomeOf(status int) intent.Outcome {
	switch status {
	case 429:
		return intent.OutcomeRetry
	case 400, 401, 402, 403, 404, 405, 410, 413, 415, 422:
		return intent.OutcomeRefused
	case 202:
		return intent.OutcomeProcessing
	}
	if status/100 == 2 {
		return intent.OutcomeSucceeded
	}
	return intent.OutcomeUnknown
}

func readReply(reading context.Context, use *connector.Use, request *http.Request, response *http.Response) connector.Reply {
	status := response.StatusCode
	reply := connector.Reply{Reply: intent.Reply{
		Outcome:     outcomeOf(status),
		ServerError: status >= http.StatusInternalServerError,
		RetryAfter:  connector.RetryAfter(response.Header, time.Now()),
		Status:      status,
		Message:     strings.TrimSpace("the target answered " + strconv.Itoa(status) + " " + http.StatusText(status)),
	}}
	body, err := readBody(reading, response)
	if err != nil {
		// Even after a refusal: the action may have a rule that reads the body and says otherwise.
		reply.Outcome = intent.OutcomeUnknown
		// The target took the request, so no passing of time shows that it did not act.
		reply.ServerError = reply.ServerError || status/100 == 2
		reply.Message += ", but " + describe(request.Context(), err)
		return reply
	}
	reply.Answered = true
	reply.Body = body
	reply.Headers = make(map[string]string, len(response.Header))
	for name, values := range response.Header {
		if name != "Set-Cookie" { // a session is a credential too
			reply.Headers[strings.ToLower(name)] = strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD")
		}
	}
	reply.Links = links(request.URL, reply.Headers["link"])
	return use.Conceal(reply)
}

func readBody(ctx context.Context, response *http.Response) ([]byte, error) {
	switch {
	case response.StatusCode < http.StatusOK:
		return nil, errors.ErrUnsupported // the body is another protocol, and no deadline would end it
	case response.ContentLength > connector.MaxReplyBytes && response.Body != http.NoBody:
		return nil, connector.ErrTooLarge
	case response.ContentLength > 0 && response.Body != http.NoBody:
		return readExactly(ctx, response.Body, int(response.ContentLength))
	}
	// ReadAll copies what it has read once more at the end.
	body, err := io.ReadAll(memory.Metered(ctx, io.LimitReader(response.Body, connector.MaxReplyBytes+1), connector.MaxReplyBytes, 2))
	if len(body) > connector.MaxReplyBytes {
		return nil, connector.ErrTooLarge
	}
	return body, err
}

func readExactly(ctx context.Context, from io.Reader, length int) ([]byte, error) {
	if err := memory.Expect(ctx, length, length); err != nil {
		return nil, err
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, err
	}
	// HTTP/2 finds a body that is longer than its Content-Length only at its end.
	_, err := io.Copy(io.Discard, io.LimitReader(from, 1))
	return body, err
}

// describe does not pass on the client library's errors, which may quote what the target sent.
func describe(ctx context.Context, err error) string {
	var network *net.OpError
	switch expired := connector.Expired(ctx); {
	case errors.Is(err, connector.ErrTooLarge):
		return err.Error()
	case errors.Is(err, memory.ErrFull):
		return memory.ErrFull.Error()
	case errors.Is(expired, context.DeadlineExceeded):
		return "the call timed out"
	case expired != nil:
		return "the call was cancelled"
	case errors.As(err, &network):
		return fmt.Sprintf("the connection broke (%v)", network.Err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed"
	}
	return "the connection was closed, or did not speak HTTP"
}

const linkParameter = `;\s*([^\s=;,]+)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;,]*)))?\s*`

var (
	linkPattern      = regexp.MustCompile(`<([^>]*)>\s*((?:` + linkParameter + `)*)`)
	parameterPattern = regexp.MustCompile(linkParameter)
)

// links reads a Link header (RFC 8288) into absolute URLs. The first link of each relation counts.
func links(from *url.URL, header string) map[string]string {
	found := map[string]string{}
	for _, link := range linkPattern.FindAllStringSubmatch(header, -1) {
		// One that does not parse is kept: dropping "next" would make a list look complete.
		to := link[1]
		if u, err := from.Parse(to); err == nil {
			to = u.String()
		}
		for _, relation := range relations(link[2]) {
			if _, ok := found[relation]; !ok {
				found[relation] = to
			}
		}
	}
	return found
}

func relations(parameters string) []string {
	for _, p := range parameterPattern.FindAllStringSubmatch(parameters, -1) {
		if strings.EqualFold(p[1], "rel") {
			return strings.Fields(strings.ToLower(p[2] + p[3]))
		}
	}
	return nil
}
