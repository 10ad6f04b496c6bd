package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/console/schemaform"
)

// A task's form has these parts, whose names begin the names of their controls.
const (
	resultPart = "result"
	slotsPart  = "slots"
	backPart   = "back"
)

// pressedField says which button was pressed: one of these, or the name of a part that sends work back.
const (
	pressedField = "do"

	pressedResult  = "result"
	pressedWave    = "wave"
	pressedAbstain = "abstain"
	pressedFailed  = "failed"
)

// taskForm is all that a task's owner can send now.
type taskForm struct {
	result *schemaform.Field
	// slots and back are by the task that they go to.
	slots, back map[string]*schemaform.Field
	// InWaves says that slots and the result are sent apart.
	InWaves      bool
	resultNeeded bool
}

func newTaskForm(reviewed *remitv1.ReviewTaskResponse, gathered *remitv1.GatherResponse, asJSON bool) (*taskForm, error) {
	result, err := fieldOf(gathered.GetSchema())
	if err != nil {
		return nil, err
	}
	if asJSON {
		result = result.AsJSON()
	}
	f := &taskForm{
		result: result.As("", cmp.Or(result.Title, "Result"), false), resultNeeded: reviewed.GetResultNeeded(),
		slots: map[string]*schemaform.Field{}, back: map[string]*schemaform.Field{},
	}
	owners := map[string][]string{}
	for _, of := range reviewed.GetSlotOwners() {
		owners[of.GetTask()] = of.GetOwners()
	}
	for _, a := range gathered.GetAllowances() {
		f.InWaves = f.InWaves || a.GetWaves() > 0
		f.slots[a.GetTask()], err = slotsField(a, owners[a.GetTask()])
		if err != nil {
			return nil, err
		}
	}
	for _, r := range reviewed.GetRevisable() {
		f.back[r.GetTask()], err = backField(r)
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

func fieldOf(schema *structpb.Struct) (*schemaform.Field, error) {
	text, err := json.Marshal(schema.AsMap())
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	return schemaform.Parse(text)
}

// addressed is the value of a row of slots, or of a part that sends work back.
type addressed struct {
	Summary     json.RawMessage
	Owner, Slot string
}

func slotsField(a *remitv1.Allowance, owners []string) (*schemaform.Field, error) {
	summary, err := fieldOf(a.GetSchema())
	if err != nil {
		return nil, err
	}
	members := []*schemaform.Field{summary.As("summary", "The work", false)}
	if len(owners) > 1 {
		members = append(members, schemaform.ChoiceOf(owners).As("owner", "Award it to", true))
	}
	row := schemaform.ObjectOf(members...).As("", "Slot", false)
	return schemaform.ListOf(row, int(a.GetSlots())).As("", "Slots of "+a.GetTask(), false), nil
}

func backField(r *remitv1.Revisable) (*schemaform.Field, error) {
	summary, err := fieldOf(r.GetSchema())
	if err != nil {
		return nil, err
	}
	var members []*schemaform.Field
	if len(r.GetSlots()) > 0 {
		members = append(members, schemaform.ChoiceOf(r.GetSlots()).As("slot", "Which slot", false))
	}
	members = append(members, summary.As("summary", "Your request", false))
	return schemaform.ObjectOf(members...).As("", r.GetTask(), false), nil
}

// filledTask is a task's form with what was typed in it.
type filledTask struct {
	Result      *schemaform.Control
	Slots, Back []*schemaform.Control
	// Wrong are the controls that keep it from being sent.
	Wrong []*schemaform.Control
	items []*remitv1.Item
	// err is a fault of the whole form.
	err error
}

// Fill reads the parts that the pressed button sends, and only shows the others.
func (f *taskForm) Fill(typed url.Values) *filledTask {
	pressed := typed.Get(pressedField)
	filled := &filledTask{}
	sendsSlots := pressed == pressedResult && !f.InWaves || pressed == pressedWave && f.InWaves
	for _, task := range slices.Sorted(maps.Keys(f.slots)) {
		control, value := filled.part(f.slots[task], schemaform.Join(slotsPart, task), typed, sendsSlots)
		filled.Slots = append(filled.Slots, control)
		filled.addSlots(task, value)
		if pressed == pressedResult && f.InWaves && !control.Empty() {
			control.Problem = "A result ends your work, so these would never go out. Hand them out first, or empty them."
			filled.Wrong = append(filled.Wrong, control)
		}
	}
	hasSlots := slices.ContainsFunc(filled.Slots, func(c *schemaform.Control) bool { return !c.Empty() })
	result := f.result.As("", f.result.Title, hasSlots && !f.resultNeeded && !f.InWaves)
	control, value := filled.part(result, resultPart, typed, pressed == pressedResult)
	filled.Result = control
	if value != nil {
		filled.add("", addressed{Summary: value})
	}
	for _, task := range slices.Sorted(maps.Keys(f.back)) {
		name := schemaform.Join(backPart, task)
		control, value := filled.part(f.back[task], name, typed, pressed == name)
		filled.Back = append(filled.Back, control)
		filled.addRevision(task, value)
	}
	if pressed == pressedAbstain || pressed == pressedFailed {
		filled.items = []*remitv1.Item{{Outcome: pressed}}
	}
	return filled
}

func (t *filledTask) part(field *schemaform.Field, name string, typed url.Values, read bool) (*schemaform.Control, json.RawMessage) {
	if !read {
		return field.Show(name, typed), nil
	}
	control, value := field.Read(name, typed)
	t.Wrong = append(t.Wrong, control.Wrong()...)
	return control, value
}

func (t *filledTask) addSlots(task string, value json.RawMessage) {
	var rows []addressed
	_ = json.Unmarshal(value, &rows) // it is what slotsField describes, or nil for no rows
	for _, row := range rows {
		t.add(task, row)
	}
}

func (t *filledTask) addRevision(task string, value json.RawMessage) {
	var request addressed
	if json.Unmarshal(value, &request) == nil {
		t.add(task, request)
	}
}

func (t *filledTask) add(task string, a addressed) {
	item := &remitv1.Item{To: task, Slot: a.Slot, Summary: &structpb.Struct{}}
	if a.Owner != "" {
		item.To += "/" + a.Owner
	}
	if item.GetSummary().UnmarshalJSON(a.Summary) != nil {
		t.err = invalid(`a summary must be a JSON object of valid text, as in {"name": "text"}`)
	}
	t.items = append(t.items, item)
}

// answersIn picks what a person has typed or chosen in a task's form.
func answersIn(form url.Values) url.Values {
	answers := url.Values{}
	for name := range form {
		part, _, _ := strings.Cut(name, ".")
		if slices.Contains([]string{resultPart, slotsPart, backPart}, part) {
			answers[name] = form[name]
		}
	}
	return answers
}

// unsent lists those answers, for a page that has no form left to hold them.
func unsent(form url.Values) []field {
	var list []field
	for _, name := range slices.Sorted(maps.Keys(answersIn(form))) {
		if text := strings.TrimSpace(strings.ReplaceAll(form.Get(name), "\r\n", "\n")); text != "" {
			list = append(list, field{strings.TrimPrefix(name, resultPart+"."), strings.ToValidUTF8(text, "\uFFFD")})
		}
	}
	return list
}
