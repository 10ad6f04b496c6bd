package bundle

import (
	"cmp"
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
	// Batch gives a name to a new batch, which is executed.
	Batch string `yaml:"batch"`
	// Compensate names an earlier intent. So do Approve, Reject, Cancel and Get, or else an earlier batch.
	Compensate string        `yaml:"compensate"`
	Approve    string        `yaml:"approve"`
	Reject     string        `yaml:"reject"`
	Cancel     string        `yaml:"cancel"`
	Get        string        `yaml:"get"`
	Wait       time.Duration `yaml:"wait"`
	Revoke     string        `yaml:"revoke"`

	As       string         `yaml:"as"`
	Name     string         `yaml:"name"`
	Params   map[string]any `yaml:"params"`
	Purpose  string         `yaml:"purpose"`
	Evidence map[string]any `yaml:"evidence"`
	// Incomplete names the slots of that evidence whose results went without something.
	Incomplete []string `yaml:"incomplete"`
	// Signed says that a confirmed passkey signs the approval.
	Signed bool `yaml:"signed"`
	// Facts is what the target says from this step on.
	Facts map[string]any `yaml:"facts"`
	Reply intent.Outcome `yaml:"reply"`
	// Result is the body of the target's reply, from which an undo's params may follow.
	Result map[string]any `yaml:"result"`
	Expect *Expectation   `yaml:"expect"`

	Members   []Member `yaml:"members"`
	Order     string   `yaml:"order"`
	OnFailure string   `yaml:"on_failure"`
	// Except names the members that an approval of a batch leaves out.
	Except []string `yaml:"except"`
}

// Member is one proposal of a scenario's batch, with what its target will answer.
type Member struct {
	Action   string         `yaml:"action,required"`
	Name     string         `yaml:"name"`
	Params   map[string]any `yaml:"params"`
	Purpose  string         `yaml:"purpose"`
	Evidence map[string]any `yaml:"evidence"`
	// Incomplete names the slots of that evidence whose results went without something.
	Incomplete []string       `yaml:"incomplete"`
	Reply      intent.Outcome `yaml:"reply"`
	Result     map[string]any `yaml:"result"`
	// UndoName and UndoReply are those of the intent with which the batch would undo it.
	UndoName  string         `yaml:"undo_name"`
	UndoReply intent.Outcome `yaml:"undo_reply"`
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
	Undone    *bool          `yaml:"undone"`
	// Members has the states of a batch's members, in order.
	Members []intent.State `yaml:"members"`
}

// Shorthand reads an expectation that is only a state.
func (e *Expectation) Shorthand(text string) error {
	e.State = intent.State(text)
	return nil
}

// Subject is the action, intent or batch that the step's verb names.
func (s *Step) Subject() string {
	return cmp.Or(s.Propose, s.Execute, s.Batch, s.Compensate, s.Approve, s.Reject, s.Cancel, s.Get)
}
