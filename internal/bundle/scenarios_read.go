package bundle

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

type scenarioFile struct {
	Scenarios map[string]Scenario `yaml:"scenarios,required"`
}

var (
	// A scenario's target answers at once, so it meets no state of recovery.
	scenarioStates = []intent.State{
		intent.AwaitingApproval, intent.Approved, intent.Succeeded, intent.Failed,
		intent.Denied, intent.Rejected, intent.Cancelled, intent.Expired, intent.Duplicate,
	}
	scenarioBatchStates = []intent.State{
		intent.State(batch.AwaitingApproval), intent.State(batch.Running), intent.State(batch.Undoing),
		intent.State(batch.Done), intent.State(batch.Undone), intent.State(batch.Partial), intent.State(batch.NothingDone),
	}
	scenarioReplies = []intent.Outcome{intent.OutcomeSucceeded, intent.OutcomeRefused, intent.OutcomeFailed}

	// stepKeys gives, for each verb, the other keys that go with it.
	stepKeys = map[string]string{
		"propose":    "as name params purpose evidence incomplete facts expect",
		"execute":    "as name params purpose evidence incomplete facts reply result expect",
		"batch":      "as members order on_failure facts expect",
		"compensate": "as name facts expect",
		"approve":    "as signed except facts reply result expect",
		"reject":     "as expect",
		"cancel":     "as expect",
		"get":        "expect",
		"wait":       "",
		"revoke":     "",
	}
)

// Scenarios reads the YAML files in tests/. Its error is a Problems.
func (b *Bundle) Scenarios() (scenarios []Scenario, err error) {
	l := &loader{files: b.files, bundle: b}
	for _, file := range b.files.names() {
		if extension := strings.ToLower(path.Ext(file)); roleOf(file) != roleTest || extension != ".yaml" && extension != ".yml" {
			continue
		}
		documents, ok := l.documents(file)
		if ok && len(documents) == 0 {
			l.fileError(file, 0, "it holds no scenarios; write some, or remove it")
		}
		for _, document := range documents {
			for name, s := range decode[scenarioFile](l, document).Scenarios {
				scenarios = append(scenarios, l.scenario(document.child("scenarios").child(name), s))
			}
		}
	}
	if len(l.errors) > 0 {
		return nil, l.errors.sorted()
	}
	slices.SortFunc(scenarios, func(a, b Scenario) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Name, b.Name))
	})
	return scenarios, nil
}

func (l *loader) scenario(n *node, s Scenario) Scenario {
	s.Name = n.name
	s.File = n.file
	s.Line = n.line
	if !slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Expect != nil }) {
		l.errorf(n.at("steps"), "no step has an expect, so this could not fail")
	}
	earlier := stepNames{intents: map[string]bool{}, batches: map[string]bool{}}
	for i := range s.Steps {
		at := n.at("steps." + strconv.Itoa(i))
		step := &s.Steps[i]
		step.Line = at.line
		if at.kind == n.kind && l.stepForm(at) {
			l.stepNames(at, step, earlier)
			l.expectation(at.at("expect"), step.Expect, earlier.batches[step.Subject()])
		}
	}
	return s
}

// stepForm checks that a step has one verb, with the keys that it needs and no others.
func (l *loader) stepForm(n *node) bool {
	verbs := slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { _, ok := stepKeys[child.name]; return !ok })
	if len(verbs) != 1 {
		l.errorf(n, "a step has exactly one of propose, execute, batch, compensate, approve, reject, cancel, get, wait and revoke")
		return false
	}
	keys := strings.Fields(stepKeys[verbs[0].name])
	for _, child := range n.children {
		if child != verbs[0] && !slices.Contains(keys, child.name) {
			l.errorf(child, "this does not go with %s", verbs[0].name)
		}
	}
	for _, key := range []string{"as", "members", "expect"} {
		if slices.Contains(keys, key) && n.child(key) == nil {
			l.errorf(n, "%s is required", key)
		}
	}
	return true
}

// stepNames are those that a scenario has given so far.
type stepNames struct{ intents, batches map[string]bool }

// give adds a name, which may be empty, to one of the two.
func (l *loader) give(n *node, name string, earlier stepNames, to map[string]bool) {
	if name == "" {
		return
	}
	if earlier.intents[name] || earlier.batches[name] || l.bundle.Actions[name] != nil {
		l.errorf(n, "an earlier intent or an action has this name, or a batch")
	}
	to[name] = true
}

func (l *loader) batchStep(n *node, step *Step, earlier stepNames) {
	step.Order = cmp.Or(step.Order, receipts.OrderParallel)
	step.OnFailure = cmp.Or(step.OnFailure, receipts.OnFailureStop)
	oneOf(l, n.at("order"), "order", step.Order, receipts.OrderParallel, receipts.OrderSequence)
	oneOf(l, n.at("on_failure"), "on_failure", step.OnFailure, receipts.OnFailureStop, receipts.OnFailureUndo)
	if step.OnFailure == receipts.OnFailureUndo && step.Order == receipts.OrderParallel {
		l.errorf(n.at("on_failure"), "only a sequence can be undone; add order: sequence")
	}
	if n.child("members") != nil && (len(step.Members) == 0 || len(step.Members) > batch.MaxSize) {
		l.errorf(n.at("members"), "a batch has from 1 to %d members", batch.MaxSize)
	}
	l.give(n.at("batch"), step.Batch, earlier, earlier.batches)
	for i, m := range step.Members {
		at := n.at("members." + strconv.Itoa(i))
		refer(l, at.at("action"), "action", m.Action, l.bundle.Actions)
		l.give(at.at("name"), m.Name, earlier, earlier.intents)
		l.give(at.at("undo_name"), m.UndoName, earlier, earlier.intents)
		oneOf(l, at.at("reply"), "reply", cmp.Or(m.Reply, intent.OutcomeSucceeded), scenarioReplies...)
		oneOf(l, at.at("undo_reply"), "reply", cmp.Or(m.UndoReply, intent.OutcomeSucceeded), scenarioReplies...)
	}
}

func (l *loader) stepNames(n *node, step *Step, earlier stepNames) {
	intents := earlier.intents
	if step.As != "" {
		refer(l, n.at("as"), "principal", step.As, l.bundle.Principals)
	}
	if step.Reply != "" {
		oneOf(l, n.at("reply"), "reply", step.Reply, scenarioReplies...)
	}
	if step.Revoke != "" {
		grants := map[string]bool{}
		for _, grant := range l.bundle.Grants {
			grants[grant.Name] = true
		}
		refer(l, n.at("revoke"), "grant", step.Revoke, grants)
	}
	if step.Batch != "" {
		l.batchStep(n, step, earlier)
	}
	name := cmp.Or(step.Approve, step.Reject, step.Cancel, step.Get)
	switch {
	case earlier.batches[name] && (step.Reply != "" || step.Result != nil):
		l.errorf(n, "a batch's replies are given with its members")
	case earlier.batches[name]:
	case step.Except != nil:
		l.errorf(n.at("except"), "this goes only with the approval of a batch")
	case name != "" || step.Compensate != "":
		refer(l, n, "earlier intent", cmp.Or(name, step.Compensate), intents)
	}
	for _, member := range step.Except {
		refer(l, n.at("except"), "earlier intent", member, intents)
	}
	if intents[step.Execute] {
		if step.Name != "" || step.Purpose != "" || step.Params != nil || step.Evidence != nil || step.Incomplete != nil {
			l.errorf(n, "%s has been proposed, so it takes no name, params, purpose or evidence", step.Execute)
		}
	} else if name := cmp.Or(step.Propose, step.Execute); name != "" {
		refer(l, n, "action", name, l.bundle.Actions)
	}
	l.give(n.at("name"), step.Name, earlier, intents)
}

func (l *loader) expectation(n *node, e *Expectation, ofBatch bool) {
	if e == nil {
		return
	}
	ofIntent := e.Grant != "" || e.Amount != nil || e.Resources != nil || e.Undone != nil
	switch {
	case (e.State == "") == (e.Error == ""):
		l.errorf(n, "give one of state and error")
	case e.Error != "" && (e.Reason != "" || e.Approvals != nil || e.Members != nil || ofIntent):
		l.errorf(n, "only says goes with error")
	case e.Error != "":
	case ofBatch && ofIntent:
		l.errorf(n, "grant, amount, resources and undone are an intent's; give a member a name, and get that")
	case ofBatch:
		l.state(n, &e.State, scenarioBatchStates)
		for i := range e.Members {
			l.state(n.at("members"), &e.Members[i], scenarioStates)
		}
	case e.Members != nil:
		l.errorf(n.at("members"), "only a batch has members")
	default:
		l.state(n, &e.State, scenarioStates)
	}
}

// state takes a state in any case, and as the API writes it.
func (l *loader) state(n *node, state *intent.State, known []intent.State) {
	*state = intent.State(strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(string(*state)), "BATCH_"), "STATE_"))
	oneOf(l, n, "state", *state, known...)
}
