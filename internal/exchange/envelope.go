package exchange

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/topology/run"
)

// Envelope is a message in the form that teams on Redis Streams use.
type Envelope struct {
	ID, Parent, Swarm, From, To, Type string
	Payload                           json.RawMessage
	Cost                              run.Cost
	// The rest are Remit's own, and optional.
	Task, Slot string
	Outcome    run.Outcome
	Estimate   int64
}

// Heartbeat is the type of an envelope that holds no item.
const Heartbeat = "heartbeat"

// roles gives what each type of envelope must turn out to be. A task is a slot or a plain hand-off, as the edge says.
var roles = map[string]run.Role{"task": "", "result": run.RoleResult, "vote": run.RoleResult, "query": run.RoleRevision, Heartbeat: ""}

// ReadEnvelope reads an envelope's fields. A stream holds only text, so payload and cost may be JSON in a string.
func ReadEnvelope(fields map[string]any) (e Envelope, err error) {
	texts := map[string]*string{
		"msg_id": &e.ID, "parent_id": &e.Parent, "swarm_id": &e.Swarm, "from_agent": &e.From, "to_agent": &e.To,
		"type": &e.Type, "task": &e.Task, "slot": &e.Slot, "outcome": (*string)(&e.Outcome),
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		text, isText := value.(string)
		switch {
		case value == nil || value == "" || name == "timestamp": // Remit stamps the time itself
		case name == "payload":
			e.Payload, err = readPayload(value)
		case name == "cost":
			e.Cost, err = readCost(value)
		case name == "estimate":
			e.Estimate, err = readEstimate(value)
		case texts[name] == nil:
			err = fmt.Errorf("an envelope has no such field%s", suggest.Hint(name, append(slices.Sorted(maps.Keys(texts)), "payload", "cost", "estimate", "timestamp")))
		case !isText:
			err = errors.New("it must be a string")
		default:
			*texts[name] = text
		}
		if err != nil {
			return e, fmt.Errorf("%.64s: %w", name, err)
		}
	}
	if _, ok := roles[e.Type]; !ok {
		return e, fmt.Errorf("type: %.64q is not task, result, query, vote or heartbeat", e.Type)
	}
	return e, nil
}

func readObject(value any) (_ map[string]any, err error) {
	if text, ok := value.(string); ok {
		value, err = action.Decode([]byte(text))
		if err != nil {
			return nil, err
		}
	}
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("it must be a JSON object")
	}
	return object, nil
}

func readPayload(value any) (json.RawMessage, error) {
	object, err := readObject(value)
	if err != nil {
		return nil, err
	}
	return action.CanonicalSummary(object)
}

func readCost(value any) (cost run.Cost, err error) {
	object, err := readObject(value)
	if err != nil {
		return cost, err
	}
	canonical, err := action.Canonical(object)
	decoder := json.NewDecoder(bytes.NewReader(canonical))
	decoder.DisallowUnknownFields()
	if err != nil || decoder.Decode(&cost) != nil {
		return cost, errors.New("it may hold tokens_in and tokens_out, as whole numbers, and model")
	}
	return cost, nil
}

func readEstimate(value any) (int64, error) {
	text := fmt.Sprint(value)
	if number, ok := value.(float64); ok {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	tokens, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("it must be a whole number of tokens")
	}
	return tokens, nil
}

// EnvelopeOf gives a delivery as the fields of an envelope. The payload and the cost are JSON.
func EnvelopeOf(d run.Delivery) (texts map[string]string, objects map[string]json.RawMessage) {
	kind := map[run.Role]string{run.RoleResult: "result", run.RoleSlot: "task", run.RoleRevision: "query"}[d.Role]
	if d.Contest {
		kind = "vote"
	}
	texts = map[string]string{
		"msg_id": d.Handle, "parent_id": d.Basis, "swarm_id": run.ID(d.Handle), "from_agent": d.Author, "to_agent": d.Reader,
		"type": kind, "timestamp": d.At.Format(time.RFC3339Nano),
	}
	if d.Outcome != run.OutcomeDone {
		texts["outcome"] = string(d.Outcome)
	}
	cost, _ := json.Marshal(d.Cost) // numbers and a string
	objects = map[string]json.RawMessage{"payload": json.RawMessage("{}"), "cost": cost}
	if d.Summary != nil {
		objects["payload"] = d.Summary
	}
	return texts, objects
}

// SendEnvelopes is Send for envelopes that answer one message. The first one's id is the idempotency key.
// A heartbeat meets no deadline. Like Receive, it unseals the contests that time has closed.
func (x *Exchange) SendEnvelopes(ctx context.Context, by, id, task string, envelopes []Envelope) (sent *run.Sending, err error) {
	first := envelopes[0]
	req := run.Request{Task: cmp.Or(first.Task, task), Envelope: true, Answers: first.Parent, Key: first.ID}
	err = x.with(ctx, id, func(h *Held) (err error) {
		req.Items = nil
		for _, e := range envelopes {
			if e.From != by {
				return h.Refuse(by, req.Task, h.Now, refuse(run.WrongSender, "from_agent is %.80q, but the caller is %s; Remit takes no message on another's behalf", e.From, by))
			}
			if e.Type != Heartbeat {
				req.Items = append(req.Items, e.item(h.Run))
			}
		}
		if len(req.Items) == 0 && h.Plan.TakesPart(by) {
			h.CloseContests(by, h.Now)
			sent = &run.Sending{}
			return nil
		}
		sent, err = x.send(ctx, h, by, req)
		return err
	})
	return sent, err
}

func (e Envelope) item(r *run.Run) run.Item {
	item := run.Item{To: e.To, Slot: e.Slot, As: roles[e.Type], Outcome: e.Outcome, Summary: e.Payload, Cost: e.Cost, Estimate: e.Estimate}
	// An envelope from Remit does not name its slot, so a revision may name the result that it sends back.
	if result := r.Message(e.Slot); result != nil && item.As == run.RoleRevision && r.MayRead(e.From, e.Slot) {
		item.Slot = result.From.Slot
	}
	if e.To == "*" || e.To == "broadcast" {
		item.To = ""
	}
	if string(e.Payload) == "{}" && cmp.Or(e.Outcome, run.OutcomeDone) != run.OutcomeDone {
		item.Summary = nil
	}
	return item
}
