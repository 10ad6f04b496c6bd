package exchange

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// The reasons to refuse an opening.
const (
	UnknownTopology run.Code = "UNKNOWN_TOPOLOGY"
	SubjectFull     run.Code = "RUNS_EXHAUSTED"
	NotAdopted      run.Code = "NOT_ADOPTED"
)

func refuse(code run.Code, format string, args ...any) error {
	return &run.Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Open starts a run under the active bundle. If the id is taken, it succeeds only for the same opening.
func (x *Exchange) Open(ctx context.Context, active *bundle.Bundle, by, id string, opening run.Opening) error {
	c, release, err := x.hold(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	if c.run == nil {
		err = x.open(ctx, c, active, by, opening)
		if err == nil {
			return nil
		}
	}
	// A caller that repeats a key gets its run, whatever has happened to the topology since.
	_, loadErr := x.refresh(ctx, c, x.ledger.Now())
	switch {
	case errors.Is(loadErr, ledger.ErrErased):
		return refuse(run.KeyReused, "this idempotency key opened run %s, which has been erased", id)
	case errors.Is(loadErr, ledger.ErrNotFound) && err != nil:
		return err
	case errors.Is(loadErr, ledger.ErrNotFound):
		// The database has gone back to before the run.
		return x.open(ctx, c, active, by, opening)
	case loadErr == nil && !c.run.AsksSame(opening):
		return refuse(run.KeyReused, "this idempotency key opened run %s, with another topology, subject or edges; use a new key", id)
	}
	return loadErr
}

func (x *Exchange) open(ctx context.Context, c *replica, active *bundle.Bundle, by string, opening run.Opening) error {
	t := KnownTopology(active, opening.Topology, by)
	if t == nil {
		var theirs []string
		for name, t := range active.Topologies {
			if slices.Contains(t.OpenedBy, by) {
				theirs = append(theirs, name)
			}
		}
		slices.Sort(theirs)
		return refuse(UnknownTopology, "the active bundle has no topology %q%s", opening.Topology, suggest.Hint(opening.Topology, theirs))
	}
	if !slices.Contains(t.OpenedBy, by) {
		return refuse(run.NotOwner, "%s may not open a run of %s; only those in its opened_by may", by, t.Name)
	}
	if opening.IsTrial() && !x.ledger.RequiresMACs() {
		return refuse(NotAdopted, "a replica of release 1 would take a trial's results for evidence; run `remit adopt` first")
	}
	opened, err := run.Open(c.id, t.Plan, by, opening, x.ledger.Now())
	if err != nil {
		return err
	}
	c.run = opened
	c.bundle = active.Digest
	c.team = nil
	subject := subjectHash(t.Name, opening.Subject, opening.IsTrial())
	err = x.commit(ctx, c, opened.OpenedAt, ledger.Append{Bundle: active.Digest, Subject: subject, Most: t.RunsPerSubject})
	if errors.Is(err, ledger.ErrSubjectFull) {
		return refuse(SubjectFull, "this subject has had the %d runs of %s that runs_per_subject allows; go on with one of them", t.RunsPerSubject, t.Name)
	}
	return err
}

// KnownTopology is nil if there is no such topology, and also if a principal that has no part in it is of another team.
func KnownTopology(active *bundle.Bundle, name, principal string) *bundle.Topology {
	t := active.Topologies[name]
	if t == nil || active.TeamOf(name) != active.TeamOf(principal) && !t.TakesPart(principal) {
		return nil
	}
	return t
}

// judge holds a run to the schemas and conditions of the bundle that it pinned.
type judge struct {
	ctx      context.Context
	topology *bundle.Topology
}

// send asks for the run's bundle each time. A copy that kept its conditions would keep all its Rego in memory.
func (x *Exchange) send(ctx context.Context, h *Held, by string, req run.Request) (*run.Sending, error) {
	b, err := x.bundle(ctx, h.Bundle, h.Topology)
	if err != nil {
		return nil, err
	}
	req.Actor = actorIn(ctx, by)
	return h.Send(by, req, h.Now, judge{ctx, b.Topologies[h.Topology]})
}

func (j judge) Validate(artefact string, summary json.RawMessage) error {
	return j.topology.Schemas[artefact].Validate(summary)
}

func (j judge) Triggers(route string, summary json.RawMessage) (bool, error) {
	// A caller that hangs up must not look like a condition that failed. The evaluation has its own limit.
	return j.topology.Triggers[route].Holds(context.WithoutCancel(j.ctx), summary)
}

// ReadSummary gives a summary in its canonical bytes, or the refusal that an item with it must meet.
func ReadSummary(fields map[string]any) (json.RawMessage, *run.Refusal) {
	summary, err := action.CanonicalSummary(fields)
	switch {
	case errors.Is(err, action.ErrSummaryTooLarge):
		return nil, &run.Refusal{Code: run.TooLarge, Message: err.Error()}
	case err != nil:
		return nil, &run.Refusal{Code: run.BadSchema, Message: err.Error()}
	}
	return summary, nil
}

// Send admits a request or records its refusal. bodies holds those that its items name, by digest.
// The lease may be empty.
func (x *Exchange) Send(ctx context.Context, by, id, lease string, req run.Request, bodies map[string][]byte) (sent *run.Sending, err error) {
	err = x.with(ctx, id, func(h *Held) (err error) {
		if err := h.underLease(lease, by, req); err != nil {
			return err
		}
		sent, err = x.send(ctx, h, by, req)
		if err != nil {
			return err
		}
		h.bodies = map[string][]byte{}
		for _, m := range sent.Messages {
			if m.Body != "" {
				h.bodies[m.Body] = bodies[m.Body]
			}
		}
		return nil
	})
	return sent, err
}

// Settle records how the intent under an effect's key has ended.
func (x *Exchange) Settle(ctx context.Context, id string, place run.Place, key string, ending run.Ending) error {
	return x.with(ctx, id, func(h *Held) error {
		b, err := x.bundle(ctx, h.Bundle, h.Topology)
		if err != nil {
			return err
		}
		return h.Settle(place, key, ending, h.Now, judge{ctx, b.Topologies[h.Topology]})
	})
}

// Gather gives a task's inputs.
func (x *Exchange) Gather(ctx context.Context, by, id string, place run.Place, wait Wait) (g run.Gathered, err error) {
	err = x.await(ctx, id, wait, func(h *Held) (_ bool, err error) {
		g, err = h.Gather(by, place, h.Now)
		return g.State != run.Waiting && g.State != run.Dormant, err
	})
	return g, err
}

// Activate wakes a route.
func (x *Exchange) Activate(ctx context.Context, by, id, route, reason string) error {
	return x.with(ctx, id, func(h *Held) error { return h.Activate(by, route, reason, h.Now) })
}

// A page of Receive ends at this many messages, or once it holds this many bytes.
const (
	maxPage      = 100
	maxPageBytes = 1 << 20
)

// Mail is a page of what has reached one principal.
type Mail struct {
	Deliveries []run.Delivery
	Next       int
	State      run.State
}

// Receive reads a participant's deliveries after a cursor. To anyone else the run is not there.
func (x *Exchange) Receive(ctx context.Context, by, id string, after int, wait Wait) (mail Mail, err error) {
	err = x.await(ctx, id, wait, func(h *Held) (bool, error) {
		if !h.Plan.TakesPart(by) {
			return false, ledger.ErrNotFound
		}
		h.CloseContests(by, h.Now)
		all := h.Deliveries()
		size := 0
		mail = Mail{Next: after, State: h.View(h.Now).State}
		for ; mail.Next < len(all) && len(mail.Deliveries) < maxPage && size < maxPageBytes; mail.Next++ {
			if d := all[mail.Next]; d.Reader == by {
				mail.Deliveries = append(mail.Deliveries, d)
				size += len(d.Summary)
			}
		}
		return len(mail.Deliveries) > 0, nil
	})
	return mail, err
}

// Read calls look on the latest state of a run, perhaps more than once. If by takes part in the run,
// contests that time has closed are unsealed first.
func (x *Exchange) Read(ctx context.Context, by, id string, look func(*Held) error) error {
	return x.with(ctx, id, func(h *Held) error {
		if h.Plan.TakesPart(by) {
			h.CloseContests(by, h.Now)
		}
		return look(h)
	})
}
