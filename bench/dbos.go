package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"
)

const dbosPool = 8

// dbosPeer is a workflow with an idempotent id, the policy, and one step.
type dbosPeer struct {
	dbos dbos.Context
	pool *pgxpool.Pool
	caller
	guard
}

func openDBOS(ctx context.Context, r *rig) (_ system, err error) {
	s := &dbosPeer{caller: newCaller(r)}
	s.guard, err = newGuard(ctx)
	if err != nil {
		return nil, err
	}
	s.pool, err = r.pool(ctx, "dbos", dbosPool, nil)
	if err != nil {
		return nil, err
	}
	s.dbos, err = dbos.NewContext(ctx, dbos.Config{AppName: "bench", ApplicationVersion: "1", SystemDBPool: s.pool, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	dbos.RegisterWorkflow(s.dbos, s.workflow)
	return s, dbos.Launch(s.dbos)
}

func (s *dbosPeer) workflow(ctx dbos.Context, p payment) (string, error) {
	if err := s.check(ctx, p); err != nil {
		return "", err
	}
	return dbos.RunAsStep(ctx, func(ctx context.Context) (string, error) { return s.call(ctx, p) })
}

func (s *dbosPeer) pay(_ context.Context, p payment) error {
	handle, err := dbos.RunWorkflow(s.dbos, s.workflow, p, dbos.WithWorkflowID(p.Invoice))
	if err == nil {
		_, err = handle.GetResult()
	}
	return err
}

func (s *dbosPeer) close() error {
	defer s.pool.Close()
	return dbos.Shutdown(s.dbos, 10*time.Second)
}
