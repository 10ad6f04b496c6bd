package main

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const riverPool = 12

// Kind makes a payment the arguments of a job.
func (payment) Kind() string { return "payment" }

// riverPeer is a unique job whose worker checks the policy, calls, and completes it in a transaction.
type riverPeer struct {
	river.WorkerDefaults[payment]
	client *river.Client[pgx.Tx]
	pool   *pgxpool.Pool
	caller
	guard
	// waiting tells a client of its job's end directly, which is sooner than River's events would.
	waiting sync.Map
}

func openRiver(ctx context.Context, r *rig) (_ system, err error) {
	s := &riverPeer{caller: newCaller(r)}
	s.guard, err = newGuard(ctx)
	if err != nil {
		return nil, err
	}
	s.pool, err = r.pool(ctx, "river", riverPool, map[string]string{"plan_cache_mode": "force_generic_plan"})
	if err != nil {
		return nil, err
	}
	driver := riverpgxv5.New(s.pool)
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, s)
	s.client, err = river.NewClient(driver, &river.Config{
		Workers: workers, Logger: quiet, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 256}},
		FetchCooldown: time.Millisecond, FetchPollInterval: 10 * time.Millisecond,
	})
	if err != nil {
		return nil, err
	}
	return s, s.client.Start(ctx)
}

func (s *riverPeer) Work(ctx context.Context, job *river.Job[payment]) (err error) {
	defer func() {
		if done, ok := s.waiting.LoadAndDelete(job.Args.Invoice); ok {
			done.(chan error) <- err
		}
	}()
	if err := s.check(ctx, job.Args); err != nil {
		return err
	}
	if _, err := s.call(ctx, job.Args); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
		return err
	})
}

func (s *riverPeer) pay(ctx context.Context, p payment) error {
	done := make(chan error, 1)
	s.waiting.Store(p.Invoice, done)
	if _, err := s.client.Insert(ctx, p, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *riverPeer) close() error {
	defer s.pool.Close()
	return s.client.Stop(context.Background())
}
