package console

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The keys in the query of a task's page.
const (
	// sentKey holds the idempotency key of a Send. The page confirms it only if the run has admitted it.
	sentKey = "sent"
	// shownKey holds the version of the task that a page shows, so that a refresh can tell when that has passed.
	shownKey = "shown"
	// jsonKey asks for one box of JSON in place of the result's fields.
	jsonKey = "json"
)

type taskData struct {
	*remitv1.ReviewTaskResponse
	Run string
	// Path is the page's plain address, and Action that of its form.
	Path, Action string
	AsJSON       bool
	// Gathered and Form are nil unless the task can be done now.
	Gathered *remitv1.GatherResponse
	Form     *taskForm
	// Overtaken says that the task has changed since the page that is being refreshed was drawn.
	Overtaken bool
}

func (c *console) reviewTask(v *visit, key string) (*remitv1.ReviewTaskResponse, error) {
	return c.review.ReviewTask(v.Context(), &remitv1.ReviewTaskRequest{
		Run: v.PathValue("id"), Task: v.PathValue("task"), Slot: v.URL.Query().Get("slot"), IdempotencyKey: key,
	})
}

// loadTask takes no lease, so looking at a task keeps nobody else from it. It gathers only for a task
// that is ready, so it adds no refusal to the run.
func (c *console) loadTask(v *visit, key string) (taskData, error) {
	reviewed, err := c.reviewTask(v, key)
	if err != nil {
		return taskData{}, err
	}
	d := taskData{ReviewTaskResponse: reviewed, Run: v.PathValue("id"), AsJSON: v.URL.Query().Has(jsonKey)}
	d.Path = taskPath(d.Run, v.PathValue("task"), v.URL.Query().Get("slot"))
	d.Action = d.Path
	if d.AsJSON {
		d.Action = d.JSONPath()
	}
	if d.GetTurn() == "" || d.GetAdmitted() != nil {
		return d, nil
	}
	gathered, err := c.exchange.Gather(v.Context(), &remitv1.GatherRequest{Run: d.Run, Task: d.GetStatus().GetTask(), Slot: d.GetStatus().GetSlot()})
	if err != nil {
		return d, err
	}
	if gathered.GetState() != remitv1.GatherState_GATHER_STATE_READY {
		return d, conflict("the task changed just now; load the page again")
	}
	d.Gathered = gathered
	if gathered.GetEffect() == nil {
		d.Form, err = newTaskForm(reviewed, gathered, d.AsJSON)
	}
	return d, err
}

func (c *console) task(v *visit) (page, error) {
	d, err := c.loadTask(v, v.URL.Query().Get(sentKey))
	if err != nil {
		return page{}, err
	}
	p := page{template: "task", Title: "Task", Section: "Inbox"}
	if d.Form != nil {
		shown := v.URL.Query().Get(shownKey)
		d.Overtaken = shown != "" && shown != d.Version()
		p.Source = withQuery(d.Action, shownKey, d.Version())
		p.Every = seldom
	}
	p.Data = d
	return p, nil
}

// JSONPath is the address of the page with one box of JSON for the result.
func (d taskData) JSONPath() string { return withQuery(d.Path, jsonKey, "1") }

// Version names the try and the inputs that the page shows.
func (d taskData) Version() string {
	inputs := sha256.Sum256([]byte(d.Gathered.GetHandle()))
	return d.GetTurn() + "-" + hex.EncodeToString(inputs[:8])
}

// Closed says why the task cannot be done now. It is empty if it can.
func (d taskData) Closed() string {
	sender := "Another of its owners"
	if d.GetCallerSentLast() {
		sender = "You"
	}
	switch state := d.GetStatus().GetState(); {
	case d.GetTurn() != "":
		return ""
	case d.GetRunState() == remitv1.RunState_RUN_STATE_CANCELLED:
		return "This run is cancelled: " + d.GetRunReason() + "."
	case state == "done":
		return sender + " already did this task."
	case state == "abstained":
		return sender + " already abstained from this task."
	case state == "failed":
		return "This task has failed, and has no tries left."
	case state == "timed_out":
		return "The deadline has passed, and this task has no tries left."
	case state == "blocked":
		return "This task cannot go on, because an input will never come."
	case d.GetRunState() == remitv1.RunState_RUN_STATE_DONE:
		return "The run has finished without this task."
	case d.GetRunState() != remitv1.RunState_RUN_STATE_OPEN:
		return "The run is over: " + d.GetRunReason() + "."
	case state == "dormant":
		return "This task is not needed unless a route wakes it."
	case state == "unused":
		return "This task was handed no such slot."
	}
	return "This task waits for its inputs, or for new ones if they were replaced. It will be in your inbox once it is ready."
}

// Headline says what the admitted Send was.
func (d taskData) Headline() string {
	roles := map[string]int{}
	outcome := ""
	for _, m := range d.GetAdmitted().GetMessages() {
		roles[m.GetRole()]++
		if m.GetRole() == "result" {
			outcome = m.GetOutcome()
		}
	}
	slots := fmt.Sprintf("%d of %d slots handed out", roles["slot"], roles["slot"]+len(d.GetAdmitted().GetSkipped()))
	switch {
	case roles["revision"] > 0:
		return "Your request for a revision is recorded"
	case outcome == "abstain":
		return "Your abstention is recorded"
	case outcome == "failed":
		return "Your word that this try has failed is recorded"
	case outcome == "":
		return "Recorded: " + slots
	case roles["slot"]+len(d.GetAdmitted().GetSkipped()) > 0:
		return "Your result is recorded, with " + slots
	}
	return "Your result is recorded"
}

// Revisions are the requests to do the task again. They come first on the page.
func (d taskData) Revisions() []*remitv1.Message {
	return slices.DeleteFunc(slices.Clone(d.Gathered.GetInputs()), func(m *remitv1.Message) bool { return m.GetRole() != "revision" })
}

// Inputs are the rest of what was gathered.
func (d taskData) Inputs() []*remitv1.Message {
	return slices.DeleteFunc(slices.Clone(d.Gathered.GetInputs()), func(m *remitv1.Message) bool { return m.GetRole() == "revision" })
}

// Merged is what the task's merge made of its inputs, as JSON.
func (d taskData) Merged() string { return jsonText(structpb.NewListValue(d.Gathered.GetMerged())) }

// summaryLine is one member of a summary. Prose is shown as it was written, and anything else as JSON.
type summaryLine struct{ Name, Prose, JSON string }

func summaryLines(summary *structpb.Struct) []summaryLine {
	var lines []summaryLine
	for _, name := range slices.Sorted(maps.Keys(summary.GetFields())) {
		value := summary.GetFields()[name]
		line := summaryLine{Name: name, JSON: jsonText(value)}
		if text := value.GetStringValue(); text == strings.TrimSpace(text) {
			line.Prose = text
		}
		lines = append(lines, line)
	}
	return lines
}

func bodyPath(handle string) string { return "/body?" + url.Values{"handle": {handle}}.Encode() }

// body gives an artefact's body as a file. Remit does not know what is in it, so no browser may show or run it.
func (c *console) body(v *visit) error {
	found, err := c.exchange.GetArtefact(v.Context(), &remitv1.GetArtefactRequest{Handle: v.URL.Query().Get("handle")})
	if err != nil {
		return err
	}
	digest := sha256.Sum256(found.GetBody())
	h := v.w.Header()
	h.Set("Content-Type", "application/octet-stream")
	h.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="body-%x.bin"`, digest[:6]))
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'; frame-ancestors 'none'")
	h.Set("Content-Length", strconv.Itoa(len(found.GetBody())))
	v.w.WriteHeader(http.StatusOK)
	_, _ = v.w.Write(found.GetBody()) // the browser has gone, and the length tells it so
	return nil
}
