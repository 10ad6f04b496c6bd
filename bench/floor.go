package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// floor is the least that any durable system must do: one write before the call and one after, each
// sharing its commit with whatever else is waiting.
type floor struct {
	pool  *pgxpool.Pool
	queue chan floorWrite
	caller
}

type floorWrite struct {
	id, state string
	done      chan error
}

func openFloor(ctx context.Context, r *rig) (system, error) {
	pool, err := r.pool(ctx, "floor", 1, nil)
	if err != nil {
		return nil, err
	}
	s := &floor{pool: pool, queue: make(chan floorWrite, 4096), caller: newCaller(r)}
	go s.commit(ctx)
	_, err = pool.Exec(ctx, `CREATE TABLE IF NOT EXISTS actions (id text PRIMARY KEY, state text NOT NULL)`)
	return s, err
}

func (s *floor) commit(ctx context.Context) {
	for first := range s.queue {
		batch := []floorWrite{first}
		for range len(s.queue) {
			batch = append(batch, <-s.queue)
		}
		var ids, states []string
		for _, w := range batch {
			ids = append(ids, w.id)
			states = append(states, w.state)
		}
		_, err := s.pool.Exec(ctx, `INSERT INTO actions SELECT * FROM unnest($1::text[], $2::text[])
			ON CONFLICT (id) DO UPDATE SET state = excluded.state`, ids, states)
		for _, w := range batch {
			w.done <- err
		}
	}
}

func (s *floor) write(id, state string) error {
	done := make(chan error, 1)
	s.queue <- floorWrite{id, state, done}
	return <-done
}

func (s *floor) pay(ctx context.Context, p payment) error {
	if err := s.write(p.Invoice, "begun"); err != nil {
		return err
	}
	if _, err := s.call(ctx, p); err != nil {
		return err
	}
	return s.write(p.Invoice, "done")
}

func (s *floor) close() error {
	close(s.queue)
	s.pool.Close()
	return nil
}
