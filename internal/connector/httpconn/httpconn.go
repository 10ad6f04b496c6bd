// Package httpconn is the connector for targets that speak HTTP.
package httpconn

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

type httpConnector struct {
	target  connector.Target
	config  *Target
	secrets connector.Secrets
	pools   connector.Latest[endpoint, *pool]
	session auth.Session
}

func (c *httpConnector) Address() (string, error) {
	use := c.secrets.Use()
	base, address, err := c.base(use)
	if err != nil {
		return "", err
	}
	return address, c.config.Auth.AllowWay(use, base, c.config.Proxy)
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
func (c *httpConnector) call(ctx context.Context, env connector.Envelope, rendered connector.Request, header http.Header, absoluteOK bool) (connector.Reply, error) {
	req, ok := rendered.(*Request)
	if !ok {
		return connector.Reply{}, fmt.Errorf("%w: it is not an HTTP request", connector.ErrBadRequest)
	}
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	use := c.secrets.Use()
	route, err := c.route(use, env)
	if err != nil {
		return connector.Reply{}, use.Error(err)
	}
	request, err := c.build(ctx, use, route.URL, env, req, header, absoluteOK)
	if err != nil {
		return connector.Reply{}, use.Error(err)
	}
	pass, err := c.session.Pass(ctx, use, c.config.Auth, route)
	if err == nil {
		err = pass.Sign(request, req.payload())
	}
	if err != nil {
		return connector.Reply{}, use.Error(err)
	}
	reply, err := c.exchange(use, route, request)
	if pass.Lapsed(reply.Status) {
		reply.MarkLapsed()
	}
	return reply, err
}

// exchange sends a finished request. Like call, it returns an error only if nothing was written.
func (c *httpConnector) exchange(use *connector.Use, route auth.Route, request *http.Request) (connector.Reply, error) {
	ctx := request.Context()
	to := endpoint{scheme: route.URL.Scheme, hostPort: connector.HostPort(route.URL), tls: route.TLS, proxy: route.Proxy}
	pool, err := c.pools.Get(to, newPool)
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
