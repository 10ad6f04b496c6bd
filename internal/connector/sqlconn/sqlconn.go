// Package sqlconn is the connector for Postgres targets.
//
// Each intent has one row in the target's marker table. An attempt locks that row, runs its
// statement and writes the result into the row, all in one transaction, so the row shows a result
// exactly when the effect happened. A fence and a readback take the same lock, and so wait for an
// attempt that is still deciding. Whatever finds a result commits before it says so, since an
// attempt can show on the primary while its synchronous standby still lacks it.
package sqlconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

type sqlConnector struct {
	target  connector.Target
	config  *Target
	secrets connector.Secrets
	markers markers
	pools   connector.Latest[settings, *pgxpool.Pool]
}

func (c *sqlConnector) Address() (string, error) {
	s, err := readSettings(c.secrets, c.secrets.Use(), c.config)
	return s.address, err
}

func (c *sqlConnector) Close() { c.pools.Close() }

func (c *sqlConnector) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	use := c.secrets.Use()
	body, err := c.send(ctx, use, env, req)
	if err != nil {
		return failure(use, err)
	}
	return answer("the statement is committed", body)
}

func (c *sqlConnector) send(ctx context.Context, use *connector.Use, env connector.Envelope, rendered connector.Request) (json.RawMessage, error) {
	req, err := statementOf(rendered)
	if err != nil {
		return nil, err
	}
	tx, mark, err := c.lockMarker(ctx, use, env, asConfigured, 0)
	if err != nil {
		return nil, err
	}
	defer tx.end()
	if mark.result != nil {
		return mark.result, confirm(ctx, tx)
	}
	if env.Attempt <= mark.fenced {
		return nil, fmt.Errorf("attempt %d is %w", env.Attempt, errFenced)
	}
	body, count, err := tx.run(ctx, req)
	if err != nil {
		return nil, err
	}
	if err := checkRows(req, count); err != nil {
		return nil, err
	}
	body = use.Body(body)
	if err := c.markers.record(ctx, tx, env, body); err != nil {
		return nil, err
	}
	return body, tx.commit(ctx)
}

func (c *sqlConnector) Read(ctx context.Context, env connector.Envelope, req connector.Request) (connector.Reply, error) {
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	use := c.secrets.Use()
	var body json.RawMessage
	var err error
	if req == nil {
		body, err = c.readMarker(ctx, use, env)
	} else {
		body, err = c.query(ctx, use, env, req)
	}
	if err != nil {
		return connector.Reply{}, explain(use, err)
	}
	return use.Conceal(answer("the target answered", body)), nil
}

func (c *sqlConnector) readMarker(ctx context.Context, use *connector.Use, env connector.Envelope) (json.RawMessage, error) {
	tx, mark, err := c.lockMarker(ctx, use, env, readCommitted, 0)
	if err != nil {
		return nil, err
	}
	defer tx.end()
	// That there is no effect stays true in a failover.
	if mark.result != nil {
		err = confirm(ctx, tx)
	}
	return fmt.Appendf(nil, `{"records":[%s]}`, mark.result), err
}

// confirm waits until the target's standby has an effect that a marker shows. Locking the marker was
// a write, so the commit does that.
func confirm(ctx context.Context, tx *transaction) error {
	if err := tx.commit(ctx); err != nil {
		return fmt.Errorf("%w: an earlier attempt shows, but could still be lost: %w", errInDoubt, err)
	}
	return nil
}

func (c *sqlConnector) query(ctx context.Context, use *connector.Use, env connector.Envelope, rendered connector.Request) (json.RawMessage, error) {
	req, err := statementOf(rendered)
	if err != nil {
		return nil, err
	}
	pool, err := c.pool(use, env)
	if err != nil {
		return nil, err
	}
	tx, err := begin(ctx, pool, readOnly)
	if err != nil {
		return nil, err
	}
	defer tx.end()
	body, count, err := tx.run(ctx, req)
	if err != nil {
		return nil, err
	}
	return body, checkRows(req, count)
}

func checkRows(req *Request, count int64) error {
	if count < req.MinRows || count > req.MaxRows {
		return refusal{fmt.Errorf("the statement touched %d rows, and the action allows %d to %d", count, req.MinRows, req.MaxRows)}
	}
	return nil
}

func (c *sqlConnector) Fence(ctx context.Context, env connector.Envelope, _ connector.Request) error {
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	use := c.secrets.Use()
	tx, _, err := c.lockMarker(ctx, use, env, readCommitted, env.Attempt)
	if err != nil {
		return explain(use, err)
	}
	defer tx.end()
	return explain(use, tx.commit(ctx))
}

func (c *sqlConnector) pool(use *connector.Use, env connector.Envelope) (*pgxpool.Pool, error) {
	s, err := readSettings(c.secrets, use, c.config)
	if err != nil {
		return nil, err
	}
	if err := env.Check(s.address); err != nil {
		return nil, err
	}
	return c.pools.Get(s, openPool)
}

// lockMarker begins a transaction that holds the intent's marker, with its fence at least at fence.
func (c *sqlConnector) lockMarker(ctx context.Context, use *connector.Use, env connector.Envelope, m mode, fence int) (*transaction, marker, error) {
	if env.IntentID == "" {
		return nil, marker{}, fmt.Errorf("%w: a marker needs an intent's id", connector.ErrBadRequest)
	}
	pool, err := c.pool(use, env)
	if err != nil {
		return nil, marker{}, err
	}
	tx, mark, err := c.markers.lock(ctx, pool, m, env.IntentID, fence)
	if code(err) != undefinedTable {
		return tx, mark, err
	}
	// Another call may create it at the same time, so only the second lock says whether it is there.
	createErr := c.markers.create(ctx, pool)
	tx, mark, err = c.markers.lock(ctx, pool, m, env.IntentID, fence)
	if code(err) == undefinedTable {
		err = fmt.Errorf("the marker table %s is missing; create it as docs/targets.md shows: %w", c.markers.table, errors.Join(createErr, err))
	}
	return tx, mark, err
}

func answer(message string, body json.RawMessage) connector.Reply {
	return connector.Reply{Reply: intent.Reply{Outcome: intent.OutcomeSucceeded, Message: message, Body: body}, Answered: true}
}
