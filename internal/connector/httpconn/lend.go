package httpconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
)

// Connections lends this package's pool, which never sends a request twice, to a protocol that runs
// over HTTP. The zero value is ready.
type Connections struct {
	pools connector.Latest[endpoint, *pool]
}

// Do sends a request once. written says whether any byte of it may have left. Closing the response's
// body never waits.
func (c *Connections) Do(route auth.Route, request *http.Request) (response *http.Response, written bool, err error) {
	ctx := request.Context()
	to := endpoint{scheme: route.URL.Scheme, hostPort: connector.HostPort(route.URL), tls: route.TLS, proxy: route.Proxy}
	pool, err := c.pools.Get(to, newPool)
	if err != nil {
		return nil, false, err
	}
	conn, err := pool.get(ctx)
	if err != nil {
		return nil, false, fmt.Errorf("connecting: %w", err)
	}
	reading, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, hangUp)
	response, err = conn.roundTrip(reading, request)
	if err == nil && response.StatusCode < http.StatusOK {
		err = errors.ErrUnsupported // the body is another protocol, and no deadline would end it
	}
	if err != nil {
		detach()
		hangUp()
		return nil, conn.close(), errors.New(describe(ctx, err))
	}
	body := response.Body
	response.Body = lentBody{Reader: body, giveBack: func() {
		reusable := detach() && !request.Close
		go func() {
			defer hangUp()
			if reusable && endsSoon(body, hangUp) {
				_ = body.Close()
				pool.put(conn)
				return
			}
			conn.close() // first, or closing the body might drain it
			_ = body.Close()
		}()
	}}
	return response, true, nil
}

// Close lets calls in flight finish.
func (c *Connections) Close() { c.pools.Close() }

type lentBody struct {
	io.Reader
	giveBack func()
}

func (b lentBody) Close() error {
	b.giveBack()
	return nil
}

// endsSoon reads the little that follows the last event of a stream.
func endsSoon(body io.Reader, hangUp func()) bool {
	const most = 4 << 10
	timer := time.AfterFunc(time.Second, hangUp)
	_, err := io.CopyN(io.Discard, body, most)
	return timer.Stop() && errors.Is(err, io.EOF)
}
