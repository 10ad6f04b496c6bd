package client

import (
	"context"
	"fmt"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Delegate gives a narrower grant to a new sub-agent, or to a principal that exists. A second request would
// make a second grant, so it is not repeated once it may have arrived, and the error is then ErrUnknown.
func (c *Client) Delegate(ctx context.Context, request *remitv1.DelegateRequest) (*remitv1.DelegateResponse, error) {
	response, inDoubt, err := repeat(ctx, c, unrepeatable, c.Authority.Delegate, request)
	if inDoubt {
		err = fmt.Errorf("%w: the request may have reached Remit: %w", ErrUnknown, err)
	}
	return response, err
}
