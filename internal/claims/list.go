package claims

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/runs"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// maxListed bounds a page, and so the runs that are read for it.
const maxListed = 100

// Task is work that the caller may do.
type Task struct {
	Run, Topology, Subject string
	run.Work
	// LeasedBy is empty unless a lease is running.
	LeasedBy    string
	LeasedUntil time.Time
}

// Listing asks for a page of tasks. An empty Topology or Task picks all.
type Listing struct {
	Topology, Task string
	After          ledger.TaskCursor
	Size           int
}

// List reads a page of the ready tasks that the caller may do, oldest first, without those that are effects.
// A zero cursor in return means that it is the last.
func (s *Service) List(ctx context.Context, caller authority.Actor, l Listing) (page []Task, next ledger.TaskCursor, err error) {
	if err := errors.Join(refusal.CheckName("topology", l.Topology), refusal.CheckName("task", l.Task)); err != nil {
		return nil, next, err
	}
	if err := refusal.CheckName("page_token", l.After.Run+l.After.Turn); err != nil {
		return nil, next, err
	}
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, next, err
	}
	want := ledger.Want{Principal: who.ID, Topology: l.Topology, Task: l.Task}
	size := min(l.Size, maxListed)
	rows, err := s.Store.ReadyTasks(ctx, want, l.After, size+1)
	if err != nil {
		return nil, next, err
	}
	if len(rows) > size {
		rows = rows[:size]
		next = rows[size-1].TaskCursor
	}
	page, err = s.confirm(ctx, want, rows)
	return page, next, err
}

// confirm keeps the rows of the index that their runs agree with. It reads each run once.
func (s *Service) confirm(ctx context.Context, want ledger.Want, rows []ledger.ListedTask) (page []Task, err error) {
	byRun := map[string]map[string]Task{}
	for _, row := range rows {
		if _, read := byRun[row.Run]; !read {
			byRun[row.Run], err = s.tasksIn(ctx, row.Run, want)
			if err != nil {
				return nil, err
			}
		}
		task, ready := byRun[row.Run][row.Turn]
		if !ready {
			continue
		}
		if row.LeasedUntil != nil {
			task.LeasedBy = row.LeasedBy
			task.LeasedUntil = *row.LeasedUntil
		}
		page = append(page, task)
	}
	return page, nil
}

// tasksIn gives the wanted tasks of a run, by turn.
func (s *Service) tasksIn(ctx context.Context, id string, want ledger.Want) (tasks map[string]Task, err error) {
	err = s.Exchange.Read(ctx, "", id, func(h *exchange.Held) error {
		tasks = map[string]Task{}
		for _, work := range h.View(h.Now).Work() {
			if satisfies(h.Run, work, want) && h.Plan.Node(work.Task).Effect == "" {
				tasks[work.Turn] = Task{Run: id, Topology: h.Topology, Subject: h.Subject, Work: work}
			}
		}
		return nil
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, nil
	}
	return tasks, runs.Explain(id, err)
}
