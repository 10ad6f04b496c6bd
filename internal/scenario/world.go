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
	"github.com/remit/remit/internal/intent"
)

// invalidParams is the server's code for params that it cannot use.
const invalidParams authority.Code = "INVALID_PARAMS"

// world is all that one step leaves to the next.
type world struct {
	bundle   *bundle.Bundle
	graph    *authority.Graph
	now      time.Time
	facts    map[string]any
	named    map[string]*held
	proposed int
	books
}

// held is an intent with what the server would pin beside it.
type held struct {
	intent.Intent
	action   *action.Action
	instance *action.Instance
	evidence json.RawMessage
}

func newWorld(b *bundle.Bundle, now time.Time) *world {
	graph := authority.NewGraph()
	graph.Apply(authority.Update{Declared: new(b.Declared())})
	return &world{bundle: b, graph: graph, now: now, facts: map[string]any{}, named: map[string]*held{}, books: books{authority.Usage{}, map[string]string{}}}
}

// play takes one step. An *intent.Refusal is the server's answer; any other error is a fault in the scenario.
func (w *world) play(ctx context.Context, step bundle.Step) (*intent.Intent, error) {
	maps.Copy(w.facts, step.Facts)
	w.now = w.now.Add(step.Wait)
	if step.Revoke != "" {
		w.graph.Apply(authority.Update{Revoked: []string{step.Revoke}})
	}
	name := cmp.Or(step.Propose, step.Execute, step.Approve, step.Reject, step.Cancel, step.Get)
	h := w.named[name]
	switch {
	case name == "":
		return nil, nil
	case h != nil:
		return &h.Intent, w.request(ctx, h, step)
	case w.bundle.Actions[name] == nil:
		return nil, fmt.Errorf("the proposal of %s was refused, so there is no such intent", name)
	}
	return w.propose(ctx, w.bundle.Actions[name], step)
}

func (w *world) propose(ctx context.Context, a *action.Action, step bundle.Step) (*intent.Intent, error) {
	w.proposed++
	h := &held{action: a}
	h.ID = cmp.Or(step.Name, fmt.Sprint("intent-", w.proposed))
	h.ProposedAt = w.now
	h.Proposer = authority.Actor{ID: step.As}
	if step.Execute != "" {
		h.Executor = &h.Proposer
	}
	if err := w.derive(ctx, h, step); err != nil {
		return nil, err
	}
	if err := w.exhibit(ctx, h, step.Evidence); err != nil {
		return nil, err
	}
	if step.Name != "" {
		w.named[step.Name] = h
	}
	return &h.Intent, w.decide(ctx, h, intent.Propose(h.Intent, a.Rules), step.Reply)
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
	if derived.BusinessKey != nil {
		h.BusinessKeys = []string{h.action.Name + " " + string(derived.BusinessKey)}
	}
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

// exhibit takes the scenario's word that a run produced these artefacts just now.
func (w *world) exhibit(ctx context.Context, h *held, artefacts map[string]any) (err error) {
	var slots []string
	if demand := w.bundle.Evidence[h.action.Name]; demand != nil {
		slots = demand.Slots
	}
	if !slices.Equal(slots, slices.Sorted(maps.Keys(artefacts))) {
		return fmt.Errorf("%s demands evidence for %q; give exactly those as evidence: {SLOT: ARTEFACT}", h.action.Name, slots)
	}
	exhibits := map[string]action.Exhibit{}
	for _, slot := range slots {
		artefact, err := json.Marshal(artefacts[slot])
		if err != nil {
			return err
		}
		if agrees, condition, err := h.instance.Agrees(ctx, slot, artefact); !agrees {
			return cmp.Or(err, fmt.Errorf("the evidence for %s does not meet %s, so the server would not accept it", slot, condition))
		}
		exhibits[slot] = action.Exhibit{Artefact: artefact}
	}
	h.evidence, err = json.Marshal(exhibits)
	return err
}

func refuse(code authority.Code, message string) error {
	return &intent.Refusal{Reason: intent.Reason{Code: code, Message: message}}
}
