package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

const (
	// pruneAfter is the least number of records between two prunings.
	pruneAfter = 10_000
	// recovered begins the chain of an intent that was made again from its target's record.
	recovered = "recovered"
)

// ErrTooSlow ends a replay that would spend the policy's whole limit on decision after decision.
var ErrTooSlow = errors.New("the bundle's Rego keeps running past its limit of steps or of memory for one decision")

// Config says what to compare.
type Config struct {
	Active, Candidate *bundle.Bundle
	// Team is the only one whose intents are judged, and whose folder differs. Empty means all.
	Team string
	// Since is where judging begins. What was spent before it is charged as it really was.
	Since time.Time
	// Workers is how many decisions are evaluated at once.
	Workers int
	// Action gives an action as an earlier bundle declared it, or nil.
	Action func(digest, name string) (*action.Action, error)
	// Holders gives the intents that hold a business key or have held it, each with its Undo.
	Holders func(ctx context.Context, key string) ([]intent.Intent, error)
}

// Replay takes history in order. It keeps only the budgets' present windows and the intents that are open.
type Replay struct {
	config Config
	// worlds holds the active bundle's and then the candidate's.
	worlds [2]*world
	// others prices the intents beyond the team, if they can spend from its budgets. It evaluates nothing.
	others *world
	// actions has patterns for the intents that matter. It is nil if all do.
	actions []string
	// narrowed counts the open intents of each team that loses a secret or an address.
	narrowed map[string]int64
	// groups are those that the candidate names.
	groups       map[string]bool
	chain        chronicle.Reader
	derivesAlike map[string]bool
	// pinnings holds, for each pinning that was met, whether its two actions derive alike.
	pinnings   sync.Map
	lives      map[string]*life
	untilPrune int
}

// life is one intent in both worlds.
type life struct {
	in    intent.Intent
	fates [2]fate
	// awaiting says that it really waited for approval after its latest decision.
	awaiting, settled bool
}

// New starts a replay with nothing delegated, revoked, frozen or spent.
func New(config Config) *Replay {
	whole := config.Active
	config.Active = config.Active.SeenBy(config.Team)
	config.Candidate = config.Candidate.SeenBy(config.Team)
	r := &Replay{
		config: config, worlds: [2]*world{newWorld(config.Active), newWorld(config.Candidate)}, groups: namedGroups(config.Candidate),
		derivesAlike: map[string]bool{}, lives: map[string]*life{}, untilPrune: pruneAfter,
	}
	for name, act := range config.Candidate.Actions {
		r.derivesAlike[name] = act.DerivesLike(config.Active.Actions[name])
	}
	if config.Team != "" {
		r.actions = append(whole.SharingBudgets(config.Team), authority.AllOfTeam(config.Team))
	}
	if len(r.actions) > 1 {
		r.others = newWorld(whole)
	}
	return r
}

// Actions gives patterns for the actions whose history the replay needs, or nil for all.
func (r *Replay) Actions() []string { return r.actions }

// Concerns reports whether an intent is one of those that the replay judges.
func (r *Replay) Concerns(in *intent.Intent) bool {
	return r.config.Team == "" || r.config.Active.TeamOf(in.Action) == r.config.Team
}

// Findings is what a replay found in some records.
type Findings struct {
	Coverage
	Differences []Difference
}

// Feed replays the next records: those of the authority chain, and of intents. An error spoils the replay.
func (r *Replay) Feed(ctx context.Context, records []Record) (found Findings, err error) {
	err = r.stream(ctx, records, func(ctx context.Context, d *decision) error {
		if !d.weighs() || !r.Concerns(d.Intent) || d.receipt.Time.Before(r.config.Since) {
			return nil
		}
		return r.read(ctx, d, d.receipt.Time, false)
	}, func(d *decision) error { return r.step(d, &found) })
	r.markUnknownGroups(found.Differences)
	return found, err
}

func (r *Replay) step(d *decision, found *Findings) error {
	l := r.lives[d.Chain]
	if d.Intent == nil {
		// The search only spares most receipts their parsing.
		if l == nil && d.Chain != receipts.AuthorityChain && !bytes.Contains(d.Body, []byte(recovered)) {
			return nil
		}
		receipt, err := receipts.Parse(d.Body)
		if err != nil {
			return err
		}
		d.receipt = receipt
	}
	r.prune(d.receipt.Time)
	switch {
	case d.Chain == receipts.AuthorityChain:
		if err := r.amend(d.receipt); err != nil {
			return fmt.Errorf("reading receipt %d of the authority chain: %w", d.receipt.Seq, err)
		}
	case d.receipt.Outcome == recovered && d.receipt.Seq == 0:
		if !d.receipt.Time.Before(r.config.Since) && r.concernsRecovered(d.receipt) {
			found.count(Lost)
		}
	case d.Intent != nil && d.weighs():
		r.decide(d, found)
	case l != nil && ends(d.receipt):
		r.end(l, intent.State(d.receipt.State), found)
	}
	return nil
}

// concernsRecovered goes by the receipt, since the record of a recovery comes without its intent.
func (r *Replay) concernsRecovered(receipt receipts.Receipt) bool {
	return r.others == nil || r.config.Active.TeamOf(receipt.Action) == r.config.Team
}

func ends(r receipts.Receipt) bool { return r.State != "" && intent.State(r.State).Final() }

func (r *Replay) decide(d *decision, found *Findings) {
	l := r.lives[d.Chain]
	if l == nil {
		l = &life{}
		r.lives[d.Chain] = l
	}
	l.in = *d.Intent
	l.awaiting = Outcome(d.receipt.Outcome) == NeedsApproval
	l.in.Content = nil
	l.in.Result = nil
	if d.judged && r.losesKeys(d) {
		d.judged = false
		d.gap = TooManyKeys
	}
	if d.judged || d.gap != "" {
		found.count(d.gap)
	}
	for i, w := range r.worlds {
		switch f := &l.fates[i]; {
		case d.starts() && r.others != nil && !r.Concerns(d.Intent):
			*f = r.others.carry(d)
		case !d.judged && d.starts():
			*f = w.carry(d)
		case !d.judged:
			*f = fate{}
		case !f.stopped():
			*f = w.decide(d, d.readings[i])
		}
	}
	if !d.starts() && !ends(d.receipt) {
		l.report(found, true)
		return
	}
	// What a world lets through is taken to get its approvals and to be sent.
	r.settle(l, d.starts(), found, func(f fate) bool { return !f.stopped() && (d.judged || d.starts()) })
	if !d.starts() || l.in.State == intent.Succeeded {
		delete(r.lives, d.Chain)
	}
}

func (r *Replay) losesKeys(d *decision) bool {
	for i, w := range r.worlds {
		if len(w.keys) >= maxKeys && d.readings[i].key != keyOf(d.Intent) {
			return true
		}
	}
	return false
}

// end takes a final state that no decision led to.
func (r *Replay) end(l *life, state intent.State, found *Findings) {
	delete(r.lives, l.in.ID)
	l.in.State = state
	if !l.settled {
		// A world that asked for no approval would not have waited to be rejected or to expire.
		r.settle(l, false, found, func(f fate) bool { return f.Outcome == Allowed && l.awaiting && l.in.Executor != nil })
	} else if state == intent.Failed {
		for i, w := range r.worlds {
			w.release(l.fates[i])
		}
	}
}

func (r *Replay) settle(l *life, sent bool, found *Findings, goesAhead func(fate) bool) {
	realKey := ""
	if sent {
		realKey = keyOf(&l.in)
	}
	for i, w := range r.worlds {
		w.settle(&l.fates[i], goesAhead(l.fates[i]), realKey)
	}
	l.settled = true
	l.report(found, false)
}

func (l *life) report(found *Findings, provisional bool) {
	if d, differs := difference(&l.in, l.fates); differs {
		d.Provisional = provisional
		found.Differences = append(found.Differences, d)
	}
}

func difference(in *intent.Intent, fates [2]fate) (Difference, bool) {
	active := fates[0].Verdict
	candidate := fates[1].Verdict
	effect := effectOf(active, candidate)
	return Difference{
		IntentID: in.ID, Action: in.Action, Proposer: in.Proposer.ID, ProposedAt: in.ProposedAt, State: in.State,
		Effect: effect, Active: active, Candidate: candidate,
	}, effect != ""
}

// prune runs seldom enough that its cost for each record stays the same however much is kept.
func (r *Replay) prune(now time.Time) {
	if r.untilPrune--; r.untilPrune > 0 {
		return
	}
	r.untilPrune = pruneAfter
	for _, w := range r.worlds {
		w.prune(now)
		r.untilPrune += len(w.usage) + w.graph.Size()
	}
	if r.others != nil {
		r.others.prune(now)
		r.untilPrune += r.others.graph.Size()
	}
}
