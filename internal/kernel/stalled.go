package kernel

import (
	"context"
	"time"
)

const stalledEvery = 2 * time.Second

func (k *Kernel) endStalled(ctx context.Context) error {
	n, err := k.ledger.EndStalled(ctx)
	if n > 0 {
		k.log.Warn("ended the transactions of a stalled replica", "count", n)
	}
	return err
}
