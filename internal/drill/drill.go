// Package drill tests an action's declared guarantee against a real target. It stands where the network
// does, between the action and its connector, and loses or holds back requests and replies. It makes
// real effects, with no grant, policy or receipt.
package drill

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/suggest"
)

// Placeholder in a string of the params becomes a word that is new in each trial.
const Placeholder = "{trial}"

// Config says what to drill.
type Config struct {
	Action *action.Action
	Target connector.Connector
	// Others is for facts that are read from another target.
	Others action.Others
	Params json.RawMessage
	// Only names the trials to run. Empty means all that apply.
	Only []string
	// Wait is how long a record may take to show.
	Wait time.Duration
	// Watch is the least time for which a trial looks out for an effect that must not come.
	Watch time.Duration
}

// Verdict is what came of a trial, or of a whole drill.
type Verdict string

// The verdicts.
const (
	Held         Verdict = "held"
	Broken       Verdict = "broken"
	Inconclusive Verdict = "inconclusive"
)

// Result is one trial's.
type Result struct {
	Trial    string  `json:"trial"`
	IntentID string  `json:"intent_id"`
	Verdict  Verdict `json:"verdict"`
	Message  string  `json:"message"`
	// Requests counts the calls that were let through to the target.
	Requests int `json:"requests"`
}

// Report is a whole drill's. Its verdict is Held only if every trial held.
type Report struct {
	Action   string   `json:"action"`
	Address  string   `json:"address"`
	Verdict  Verdict  `json:"verdict"`
	Results  []Result `json:"results"`
	Untested []string `json:"untested"`
}

// Drill is planned, and has made no call until Run.
type Drill struct {
	config Config
	// Address is where the calls will go. If the target is elsewhere by then, none is sent.
	Address string
	Trials  []Trial
	// sent says that an earlier trial has let a call through.
	sent bool
}

// Plan checks the params and picks the trials.
func Plan(config Config) (*Drill, error) {
	a := config.Action
	switch {
	case a.Rules.ReadOnly:
		return nil, fmt.Errorf("%s is read_only, so it has no effect to count", a.Name)
	case len(trialsFor(a)) == 0:
		return nil, fmt.Errorf("%s declares no readback, dedupe or poll, so it relies on nothing that a drill could test", a.Name)
	}
	d := &Drill{config: config, Trials: trialsFor(a)}
	if err := d.narrow(config.Only); err != nil {
		return nil, err
	}
	if _, _, err := d.bind(); err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	var err error
	d.Address, err = config.Target.Address()
	if err != nil {
		return nil, fmt.Errorf("target %s: %w", a.Target, err)
	}
	return d, nil
}

func (d *Drill) narrow(only []string) error {
	var names []string
	for _, trial := range d.Trials {
		names = append(names, trial.Name)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return fmt.Errorf("the trials of %s are %s, and not %q%s", d.config.Action.Name, strings.Join(names, ", "), name, suggest.Hint(name, names))
		}
	}
	d.Trials = slices.DeleteFunc(d.Trials, func(t Trial) bool { return len(only) > 0 && !slices.Contains(only, t.Name) })
	return nil
}

// bind makes a new intent. Its id has the form of a real one, and can still be told from them.
func (d *Drill) bind() (id string, instance *action.Instance, err error) {
	word := "drill" + strings.ToLower(rand.Text()[:21])
	id = "in_" + word
	instance, err = d.config.Action.Bind(bytes.ReplaceAll(d.config.Params, []byte(Placeholder), []byte(word)), id, time.Now())
	return id, instance, err
}

// Run runs the trials in turn, and tells progress of each. It stops at the first that does not hold,
// since the later ones would make effects that prove nothing.
func (d *Drill) Run(ctx context.Context, progress func(Result)) Report {
	report := Report{Action: d.config.Action.Name, Address: d.Address, Verdict: Held}
	for _, trial := range d.Trials {
		result := d.try(ctx, trial)
		progress(result)
		report.Results = append(report.Results, result)
		report.Verdict = result.Verdict
		if result.Verdict != Held {
			break
		}
	}
	report.Untested = d.untested(report.Results)
	return report
}

func (d *Drill) try(ctx context.Context, trial Trial) Result {
	s := &subject{Config: d.config, rules: d.config.Action.Rules}
	result := Result{Trial: trial.Name, Verdict: Held}
	err := s.prepare(ctx, d)
	if err == nil && trial.Name != strangers404 {
		err = s.checkUntouched(ctx, d.sent)
	}
	if err == nil {
		result.Message, err = trial.run(ctx, s)
	}
	s.flights.Wait()
	result.IntentID = s.env.IntentID
	result.Requests = s.requests
	d.sent = d.sent || s.requests > 0
	if _, isBreach := errors.AsType[breach](err); isBreach {
		result.Verdict = Broken
		result.Message = err.Error()
	} else if ctx.Err() != nil {
		result.Verdict = Inconclusive
		result.Message = "it was interrupted; a request that had left may still take effect"
	} else if err != nil {
		result.Verdict = Inconclusive
		result.Message = err.Error()
	}
	return result
}

// breach is an error that shows a declaration to be false. Any other leaves a trial inconclusive.
type breach string

func (b breach) Error() string { return string(b) }

func breachf(format string, args ...any) error { return breach(fmt.Sprintf(format, args...)) }

// untested says what a drill with these results has not shown.
func (d *Drill) untested(results []Result) (gaps []string) {
	rules := d.config.Action.Rules
	for _, trial := range trialsFor(d.config.Action) {
		if !slices.ContainsFunc(results, func(r Result) bool { return r.Trial == trial.Name }) {
			gaps = append(gaps, "Trial "+trial.Name+", which was not run.")
		}
	}
	for _, gap := range []struct {
		applies bool
		text    string
	}{
		{rules.Readback, "Effects that the readback does not list, or lists only after a trial has ended."},
		{!rules.Readback, "How many effects there were: the action has no readback, so only replies were compared."},
		{rules.Dedupe > 0, fmt.Sprintf("That the target keeps a key for all of %s: each repeat followed at once.", rules.Dedupe)},
		{rules.Settle > 0, fmt.Sprintf("That %s is enough on the target's worst day, or for a request that is held up on the way.", rules.Settle)},
		{rules.SettleServerErrors, "That work which was answered with a server error ends within settle."},
		{d.config.Action.Spec.Readback != nil && d.config.Action.Spec.Readback.Gone != "", "That nobody makes the thing again after it is deleted: the readback would then take the deletion for lost."},
		{rules.Fence, "That a fence outlives a restart of the target."},
		{true, "Every order in which requests can meet inside the target, and how it answers when it is failing."},
	} {
		if gap.applies {
			gaps = append(gaps, gap.text)
		}
	}
	return gaps
}
