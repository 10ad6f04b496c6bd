package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// safety says whether a call may be repeated after a try that may have been acted on.
type safety bool

const (
	repeatable   safety = true
	unrepeatable safety = false
)

// retry makes a call until it is answered, refused, or out of time. It also reports whether a try that
// failed may have been acted on.
func (c *Client) retry(ctx context.Context, safe safety, call func(grpc.CallOption) error) (inDoubt bool, err error) {
	var giveUp time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		var reached peer.Peer // gRPC fills it in only if the request got a connection
		err = call(grpc.Peer(&reached))
		if err == nil {
			return false, nil
		}
		failure := AsCallError(err)
		inDoubt = inDoubt || reached.Addr != nil && !failure.Refused()
		if giveUp.IsZero() {
			giveUp = time.Now().Add(c.retryFor)
		}
		wait := failure.RetryAfter + pause/2 + rand.N(pause/2)
		passing := failure.Code == codes.Unavailable || failure.Code == codes.ResourceExhausted
		unsafe := inDoubt && safe == unrepeatable
		if unsafe || ctx.Err() == nil && (!passing || wait > time.Until(giveUp)) {
			return inDoubt, failure
		}
		select {
		case <-ctx.Done():
			return inDoubt, fmt.Errorf("%w (%w)", ctx.Err(), failure)
		case <-time.After(wait):
		}
	}
}

// method is a unary method of a generated client.
type method[Request, Response any] = func(context.Context, Request, ...grpc.CallOption) (Response, error)

func repeat[Request, Response any](ctx context.Context, c *Client, safe safety, call method[Request, Response], request Request) (response Response, inDoubt bool, err error) {
	inDoubt, err = c.retry(ctx, safe, func(o grpc.CallOption) (err error) {
		response, err = call(ctx, request, o)
		return err
	})
	return response, inDoubt, err
}

// ask makes a call that is safe to repeat, and that causes no effect.
func ask[Request, Response any](ctx context.Context, c *Client, call method[Request, Response], request Request) (Response, error) {
	response, _, err := repeat(ctx, c, repeatable, call, request)
	return response, err
}

// change is ask for a call that changes something. Once one try is in doubt, no later refusal
// can show that nothing happened.
func change[Request, Response any](ctx context.Context, c *Client, call method[Request, Response], request Request) (Response, error) {
	response, inDoubt, err := repeat(ctx, c, repeatable, call, request)
	if inDoubt {
		err = fmt.Errorf("%w: the request may have reached Remit, so repeat it unchanged: %w", ErrUnknown, err)
	}
	return response, err
}
