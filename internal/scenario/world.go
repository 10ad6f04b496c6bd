package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
)

// invalidParams is the server's code for params that it cannot use.
const invalidParams authority.Code = "INVALID_PARAMS"

// world is all that one step leaves to the next.
type world struct {
	bundle *bundle.Bundle
	graph  *authority.Graph
	now    time.Time
	facts  map[string]any
	named  map[string]*held
	byID   map[string]*held
	jobs   []*job
	// proposed and sent count intents. The clock stands still between waits, so only they give an order.
	proposed, sent int
	books
}

// held is an intent with what the server would pin beside it.
type held struct {
	intent.Intent
	action   *action.Action
	instance *action.Instance
	// params is canonical JSON.
	params, evidence json.RawMessage
	// reply and result are what its target will answer.
	reply  intent.Outcome
	result map[string]any
	// sentAs is its place among the intents that were sent.
	sentAs int
	// job is its batch, or nil.
	job *job
}

func newWorld(b *bundle.Bundle, now time.Time) *world {
	graph := authority.NewGraph()
	graph.Apply(authority.Update{Declared: new(b.Declared())})
	return &world{
		bundle: b, graph: graph, now: now, facts: map[string]any{}, named: map[string]*held{}, byID: map[string]*held{},
		books: books{authority.Usage{}, map[string]string{}},
	}
}

// outcome is what a step is about, as that step leaves it.
type outcome struct {
	intent.Intent
	// members is set for a batch, whose state, reasons and approvals stand in for an intent's.
	members []intent.State
}

func (o outcome) kind() string {
	if o.members != nil {
		return "batch"
	}
	return "intent"
}

// play takes one step. An *intent.Refusal is the server's answer; any other error is a fault in the scenario.
func (w *world) play(ctx context.Context, step bundle.Step) (outcome, error) {
	maps.Copy(w.facts, step.Facts)
	w.now = w.now.Add(step.Wait)
	if step.Revoke != "" {
		w.graph.Apply(authority.Update{Revoked: []string{step.Revoke}})
	}
	h, err := w.act(ctx, step)
	if err == nil {
		err = w.carryAll(ctx)
	}
	switch j := w.job(step.Subject()); {
	case j != nil:
		return j.outcome(), err
	case h != nil:
		return outcome{Intent: w.marked(ctx, h)}, err
	}
	return outcome{}, err
}

// act returns the intent that the step is about, unless that is a batch or nothing.
func (w *world) act(ctx context.Context, step bundle.Step) (*held, error) {
	name := step.Subject()
	h := w.named[name]
	switch {
	case name == "":
		return nil, nil
	case step.Batch != "":
		return nil, w.proposeBatch(ctx, step)
	case w.job(name) != nil:
		return nil, w.requestOfBatch(ctx, w.job(name), step)
	case h != nil && step.Compensate != "":
		return w.compensate(ctx, h, step)
	case h != nil:
		return h, w.request(ctx, h, step)
	case w.bundle.Actions[name] == nil:
		return nil, fmt.Errorf("%s was refused or has not been proposed, so there is no such intent", name)
	}
	h, err := w.draft(ctx, w.bundle.Actions[name], step)
	if err != nil {
		return nil, err
	}
	return h, w.propose(ctx, h, step.Name)
}

// draft works out what a step proposes.
func (w *world) draft(ctx context.Context, a *action.Action, step bundle.Step) (*held, error) {
	w.proposed++
	h := &held{action: a, params: canonical.Encode(step.Params), reply: step.Reply, result: step.Result}
	h.ID = cmp.Or(step.Name, fmt.Sprint("intent-", w.proposed))
	h.ProposedAt = w.now
	h.Proposer = authority.Actor{ID: step.As}
	if step.Execute != "" {
		h.Executor = &h.Proposer
	}
	if err := w.derive(ctx, h, step); err != nil {
		return nil, err
	}
	return h, w.exhibit(ctx, h, step.Evidence, step.Incomplete)
}

func (w *world) propose(ctx context.Context, h *held, name string) error {
	w.remember(h, name)
	return w.decide(ctx, h, intent.Propose(h.Intent, h.action.Rules))
}

func (w *world) remember(h *held, name string) {
	w.byID[h.ID] = h
	if name != "" {
		w.named[name] = h
	}
}

func (w *world) derive(ctx context.Context, h *held, step bundle.Step) error {
	params, err := action.NewParams(step.Params)
	if err == nil {
		h.instance, err = h.action.BindParams(ctx, params, h.ID, w.now)
	}
	if err != nil {
		return refuse(invalidParams, err.Error())
	}
	if err := w.readFacts(h); err != nil {
		return err
	}
	derived, err := h.instance.Derive(ctx)
	if err == nil {
		_, err = h.instance.Render(ctx)
	}
	if err != nil {
		return refuse(invalidParams, err.Error())
	}
	h.Content = params.JSON
	h.Request = authority.Request{
		Action: h.action.Name, Target: h.action.Target, Purpose: step.Purpose, Resources: derived.Resources, Amount: derived.Amount, Unit: derived.Unit,
	}
	h.BusinessKeys = ids.BusinessKeys(h.action.Name, derived.BusinessKey)
	return nil
}

func (w *world) readFacts(h *held) error {
	facts := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(h.action.Use().Input.Fields["facts"].Shape.Fields)) {
		value, given := w.facts[name]
		facts[name] = value
		if !given {
			return fmt.Errorf("%s reads a fact from its target; say what it is with facts: {%s: VALUE}", h.action.Name, name)
		}
	}
	encoded, err := json.Marshal(facts)
	if err != nil {
		return err
	}
	return h.instance.SetFacts(encoded)
}

func refuse(code authority.Code, message string) error {
	return &intent.Refusal{Reason: intent.Reason{Code: code, Message: message}}
}
