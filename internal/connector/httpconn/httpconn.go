// Package httpconn is the connector for targets that speak HTTP.
package httpconn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

type httpConnector struct {
	target  connector.Target
	config  *Target
	secrets connector.Secrets
	pools   connector.Latest[endpoint, *pool]
}

func (c *httpConnector) Address() (string, error) {
	_, address, err := c.base(c.secrets.Use())
	return address, err
}

func (c *httpConnector) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	header := c.attemptHeader(env)
	if name, key := c.config.IdempotencyHeader, env.IntentID; name != "" {
		if c.config.QuoteIdempotencyKey {
			key = strconv.Quote(key)
		}
		header.Set(name, key)
	}
	reply, err := c.call(ctx, env, req, header, false)
	if err != nil {
		return connector.NotSent(err)
	}
	return reply
}

func (c *httpConnector) Read(ctx context.Context, env connector.Envelope, req connector.Request) (connector.Reply, error) {
	return complete(c.call(ctx, env, req, http.Header{}, true))
}

// Fence sends no idempotency key: a target would answer the attempt from the fence's cached reply.
func (c *httpConnector) Fence(ctx context.Context, env connector.Envelope, req connector.Request) error {
	_, err := complete(c.call(ctx, env, req, c.attemptHeader(env), false))
	return err
}

func (c *httpConnector) Close() { c.pools.Close() }

func (c *httpConnector) attemptHeader(env connector.Envelope) http.Header {
	header := http.Header{}
	if name := c.config.AttemptHeader; name != "" {
		header.Set(name, strconv.Itoa(env.Attempt))
	}
	return header
}

// complete accepts only a whole and final answer.
func complete(reply connector.Reply, err error) (connector.Reply, error) {
	if err == nil && (reply.Outcome != intent.OutcomeSucceeded || reply.Status == http.StatusPartialContent) {
		err = &connector.ReplyError{Reply: reply.Reply}
	}
	return reply, err
}

// call makes one exchange. It returns an error only if not one byte of the request was written.
func (c *httpConnector) call(ctx context.Context, env connector.Envelope, req connector.Request, header http.Header, absoluteOK bool) (connector.Reply, error) {
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	use := c.secrets.Use()
	request, err := c.build(ctx, use, env, req, header, absoluteOK)
	if err != nil {
		return connector.Reply{}, use.Error(err)
	}
	pool, err := c.poolFor(use, request)
	if err != nil {
		return connector.Reply{}, use.Error(err)
	}
	conn, err := pool.get(ctx)
	if err != nil {
		return connector.Reply{}, use.Error(fmt.Errorf("connecting: %w", err))
	}
	reading, stopReading := memory.Reading(ctx)
	defer stopReading()
	response, err := conn.roundTrip(reading, request)
	if err != nil {
		if written := conn.close(); written {
			return connector.Unknown("no reply: " + describe(ctx, err)), nil
		}
		return connector.Reply{}, use.Error(err)
	}
	reply := readReply(reading, use, request, response)
	if !reply.Answered {
		conn.close() // first, or closing the body might drain it
	}
	_ = response.Body.Close()
	if reply.Answered {
		pool.put(conn)
	}
	return reply, nil
}

func (c *httpConnector) poolFor(use *connector.Use, request *http.Request) (*pool, error) {
	settings, err := use.TLS(c.config.TLS)
	if err != nil {
		return nil, err
	}
	to := endpoint{scheme: request.URL.Scheme, hostPort: hostPort(request.URL), tls: settings}
	if to.scheme == "http" && settings != (connector.TLS{}) {
		return nil, errors.New("the target has tls settings, but its url is not https")
	}
	return c.pools.Get(to, newPool)
}
