package bundle

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/intent"
)

// Scenario is a test in tests/: steps that share a clock, budgets and business keys.
type Scenario struct {
	Name, File string
	Line       int

	At    time.Time `yaml:"at"`
	Steps []Step    `yaml:"steps,required"`
}

// Step is one request, or one thing that happens. Exactly one of its verbs is set.
type Step struct {
	Line int

	// Propose names an action. Execute names an earlier intent, or else an action.
	Propose string `yaml:"propose"`
	Execute string `yaml:"execute"`
	// Approve, Reject, Cancel and Get name an earlier intent.
	Approve string        `yaml:"approve"`
	Reject  string        `yaml:"reject"`
	Cancel  string        `yaml:"cancel"`
	Get     string        `yaml:"get"`
	Wait    time.Duration `yaml:"wait"`
	Revoke  string        `yaml:"revoke"`

	As       string         `yaml:"as"`
	Name     string         `yaml:"name"`
	Params   map[string]any `yaml:"params"`
	Purpose  string         `yaml:"purpose"`
	Evidence map[string]any `yaml:"evidence"`
	// Signed says that a confirmed passkey signs the approval.
	Signed bool `yaml:"signed"`
	// Facts is what the target says from this step on.
	Facts  map[string]any `yaml:"facts"`
	Reply  intent.Outcome `yaml:"reply"`
	Expect *Expectation   `yaml:"expect"`
}

// Expectation is what must be true after a step. What it leaves out is not compared.
type Expectation struct {
	State intent.State `yaml:"state"`
	// Error is the code with which the request is refused.
	Error     string         `yaml:"error"`
	Reason    string         `yaml:"reason"`
	Says      string         `yaml:"says"`
	Approvals map[string]int `yaml:"approvals"`
	Grant     string         `yaml:"grant"`
	Amount    *int64         `yaml:"amount"`
	Resources []string       `yaml:"resources"`
}

// Shorthand reads an expectation that is only a state.
func (e *Expectation) Shorthand(text string) error {
	e.State = intent.State(text)
	return nil
}

type scenarioFile struct {
	Scenarios map[string]Scenario `yaml:"scenarios,required"`
}

var (
	// A scenario's target answers at once, so it meets no state of recovery.
	scenarioStates = []intent.State{
		intent.AwaitingApproval, intent.Approved, intent.Succeeded, intent.Failed,
		intent.Denied, intent.Rejected, intent.Cancelled, intent.Expired, intent.Duplicate,
	}
	scenarioReplies = []intent.Outcome{intent.OutcomeSucceeded, intent.OutcomeRefused, intent.OutcomeFailed}

	// stepKeys gives, for each verb, the other keys that go with it.
	stepKeys = map[string]string{
		"propose": "as name params purpose evidence facts expect",
		"execute": "as name params purpose evidence facts reply expect",
		"approve": "as signed facts reply expect",
		"reject":  "as expect",
		"cancel":  "as expect",
		"get":     "expect",
		"wait":    "",
		"revoke":  "",
	}
)

// Scenarios reads the YAML files in tests/. Its error is a Problems.
func (b *Bundle) Scenarios() (scenarios []Scenario, err error) {
	l := &loader{files: b.Files, bundle: b}
	for _, file := range b.Files.names() {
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
	intents := map[string]bool{}
	for i := range s.Steps {
		at := n.at("steps." + strconv.Itoa(i))
		step := &s.Steps[i]
		step.Line = at.line
		if at.kind == n.kind && l.stepForm(at) {
			l.stepNames(at, step, intents)
			l.expectation(at.at("expect"), step.Expect)
		}
	}
	return s
}

// stepForm checks that a step has one verb, with the keys that it needs and no others.
func (l *loader) stepForm(n *node) bool {
	verbs := slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { _, ok := stepKeys[child.name]; return !ok })
	if len(verbs) != 1 {
		l.errorf(n, "a step has exactly one of propose, execute, approve, reject, cancel, get, wait and revoke")
		return false
	}
	keys := strings.Fields(stepKeys[verbs[0].name])
	for _, child := range n.children {
		if child != verbs[0] && !slices.Contains(keys, child.name) {
			l.errorf(child, "this does not go with %s", verbs[0].name)
		}
	}
	for _, key := range []string{"as", "expect"} {
		if slices.Contains(keys, key) && n.child(key) == nil {
			l.errorf(n, "%s is required", key)
		}
	}
	return true
}

func (l *loader) stepNames(n *node, step *Step, intents map[string]bool) {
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
	if name := cmp.Or(step.Approve, step.Reject, step.Cancel, step.Get); name != "" {
		refer(l, n, "earlier intent", name, intents)
	}
	if intents[step.Execute] {
		if step.Name != "" || step.Purpose != "" || step.Params != nil || step.Evidence != nil {
			l.errorf(n, "%s has been proposed, so it takes no name, params, purpose or evidence", step.Execute)
		}
	} else if name := cmp.Or(step.Propose, step.Execute); name != "" {
		refer(l, n, "action", name, l.bundle.Actions)
	}
	if step.Name != "" {
		if intents[step.Name] || l.bundle.Actions[step.Name] != nil {
			l.errorf(n.at("name"), "an earlier intent or an action has this name")
		}
		intents[step.Name] = true
	}
}

func (l *loader) expectation(n *node, e *Expectation) {
	switch {
	case e == nil:
	case (e.State == "") == (e.Error == ""):
		l.errorf(n, "give one of state and error")
	case e.State != "":
		e.State = intent.State(strings.TrimPrefix(strings.ToUpper(string(e.State)), "STATE_"))
		oneOf(l, n, "state", e.State, scenarioStates...)
	case e.Reason != "" || e.Approvals != nil || e.Grant != "" || e.Amount != nil || e.Resources != nil:
		l.errorf(n, "only says goes with error")
	}
}
