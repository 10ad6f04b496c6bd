package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Team is scripted agents at work in one run. Its methods make real calls and tell what came of them.
// The first that goes otherwise than the script expects ends the script.
type Team struct {
	Ctx   context.Context
	stage *stage
	run   string
}

// Fields is a summary or params.
type Fields = map[string]any

// slip unwinds a script.
type slip struct{ error }

func (s *stage) script(ctx context.Context, script func(*Team)) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case slip:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	script(&Team{Ctx: ctx, stage: s})
	return nil
}

// Must ends the script on an error.
func (t *Team) Must(err error) {
	if err != nil {
		panic(slip{err})
	}
}

// Check tells something, or ends the script if it is not so.
func (t *Team) Check(holds bool, format string, args ...any) {
	if !holds {
		t.Must(fmt.Errorf("it is not so that: "+format, args...))
	}
	t.stage.say(format, args...)
}

// Title starts a part of the story.
func (t *Team) Title(text string) { t.stage.screen.Line(text) }

// Files is the bundle that is being served.
func (t *Team) Files() bundle.Files { return t.stage.files }

// As is a principal's client.
func (t *Team) As(principal string) *client.Client { return t.stage.as[principal] }

// Run is the present run, as a principal sees it.
func (t *Team) Run(principal string) client.Run { return t.As(principal).Run(t.run) }

// Open starts the run that later calls are about.
func (t *Team) Open(by, topology, subject string) {
	run, err := t.As(by).OpenRun(t.Ctx, topology, subject, subject)
	t.Must(err)
	t.run = run.ID
	t.stage.say("%s opens a run about %s.", by, subject)
}

// Gather gets a task's inputs.
func (t *Team) Gather(by, task string) *client.Inputs {
	inputs, err := t.Run(by).Gather(t.Ctx, task, "")
	t.Must(err)
	return inputs
}

// Do is an agent's whole loop: it gathers, and sends a result on that basis.
func (t *Team) Do(by, task string, summary Fields) {
	t.Send(t.Gather(by, task), client.Item{Summary: summary})
}

// Send sends on the basis of some inputs.
func (t *Team) Send(inputs *client.Inputs, items ...client.Item) *remitv1.SendResponse {
	sent, err := inputs.Send(t.Ctx, items...)
	t.Must(err)
	for _, m := range sent.GetMessages() {
		what := jsonText(m.GetSummary().AsMap())
		switch {
		case m.GetOutcome() != "done":
			t.stage.say("%s: %s %s has %s.", m.GetAuthor(), m.GetTask(), m.GetSlot(), m.GetOutcome())
		case m.GetRole() == "slot":
			t.stage.say("%s hands out %s: %s", m.GetAuthor(), m.GetTo(), what)
		case m.GetRole() == "revision":
			t.stage.say("%s sends %s back: %s", m.GetAuthor(), m.GetTo(), what)
		default:
			t.stage.say("%s sends %s: %s", m.GetAuthor(), m.GetTask(), what)
		}
	}
	return sent
}

// Refused expects a call to have been refused for a reason.
func (t *Team) Refused(what string, err error, reason string) {
	if refusal := client.AsCallError(err); refusal.Reason == reason {
		t.stage.say("%s. Refused, %s: %s.", what, reason, refusal.Message)
	} else {
		t.Must(unexpected(reason, err))
	}
}

// Propose proposes an action, and expects the intent to be in a state, for a reason if one is given.
func (t *Team) Propose(by string, p client.Proposal, state string, reason ...string) *client.Intent {
	intent, err := t.As(by).Propose(t.Ctx, p)
	return t.intent(fmt.Sprintf("%s proposes %s", by, jsonText(p.Params)), intent, err, state, reason)
}

// Approve approves an intent as it was seen.
func (t *Team) Approve(by string, seen *client.Intent) {
	intent, err := t.As(by).Approve(t.Ctx, seen, "")
	t.intent(fmt.Sprintf("%s sees %s of evidence and approves", by, count(len(seen.GetEvidence()), "piece")), intent, err, "APPROVED", nil)
}

// Execute executes an intent, and expects the books to show its payment.
func (t *Team) Execute(by string, approved *client.Intent, to string, cents int64) {
	intent, err := t.As(by).ExecuteID(t.Ctx, approved.GetId())
	t.intent(by+" executes", intent, err, "SUCCEEDED", nil)
	t.stage.expect(intent.GetId(), invoice{To: to, Cents: cents})
}

func (t *Team) intent(what string, intent *client.Intent, err error, want string, reasons []string) *client.Intent {
	if intent == nil || state(intent) != want {
		t.Must(unexpected(want, err))
	}
	what += ": " + want
	for _, code := range reasons {
		i := slices.IndexFunc(intent.GetReasons(), func(r *remitv1.Reason) bool { return r.GetCode() == code })
		if i < 0 {
			t.Must(unexpected(code, err))
		}
		what += ", " + intent.GetReasons()[i].GetMessage()
	}
	t.stage.say("%s.", what)
	return intent
}

// Finished expects the run to be done, and returns it.
func (t *Team) Finished(viewer string) *remitv1.GetRunResponse {
	run, err := t.Run(viewer).Get(t.Ctx)
	t.Must(err)
	t.Check(run.GetState() == remitv1.RunState_RUN_STATE_DONE, "The run is DONE, after %s and %s.",
		count(int(run.GetMessages()), "message"), count(len(run.GetRefusals()), "refusal"))
	return run
}

func jsonText(value any) string {
	text, _ := json.Marshal(value) // it has been sent as JSON
	return string(text)
}
