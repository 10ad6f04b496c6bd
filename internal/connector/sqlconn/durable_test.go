package sqlconn_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
	"github.com/remit/remit/internal/tests/pgtest"
)

func TestNothingIsReportedThatTheTargetsStandbyLacks(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	pair := pgtest.NewPair(t, map[string]string{"synchronous_commit": "local"})
	books, err := pgx.Connect(ctx, pair.URL())
	conntest.Must(t, err)
	defer books.Close(context.Background())
	_, err = books.Exec(ctx, `CREATE TABLE accounts AS SELECT 'a' AS id, 0::bigint AS cents`)
	conntest.Must(t, err)
	target := connect(t, pair.URL(), "")
	conntest.Must(t, target.Fence(ctx, attempt(1), nil))

	pair.CutStandby()
	stop := pair.CancelWaits()
	for _, number := range []int{2, 3} {
		if reply := target.Send(ctx, attempt(number), credit); reply.Outcome != intent.OutcomeUnknown {
			t.Errorf("attempt %d is %s: %s", number, reply.Outcome, reply.Message)
		}
	}
	if reply, err := target.Read(ctx, attempt(0), nil); err == nil {
		t.Errorf("a readback gives %s", reply.Body)
	}
	if target.Fence(ctx, attempt(3), nil) == nil {
		t.Error("a fence is acknowledged")
	}
	stop()

	pair.RejoinStandby()
	if reply, err := target.Read(ctx, attempt(0), nil); err != nil || string(reply.Body) != found {
		t.Errorf("once the standby is back, a readback gives %s, %v", reply.Body, err)
	}
}
