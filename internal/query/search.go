package query

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/textsearch"
	"github.com/remit/remit/ledger"
)

// Search asks for intents. Its own filters are in people's terms, and are added to Filter.
type Search struct {
	Filter ledger.IntentFilter
	Text   string
	// AtLeast and AtMost are decimal amounts of the filter's unit.
	AtLeast, AtMost string
	Budget          *ledger.BudgetWindow
	Counting        Counting
}

// Found is one page of a search.
type Found struct {
	Intents []intent.Intent
	// Next is zero on the last page.
	Next ledger.IntentCursor
	// Totals is nil unless the search asked for them.
	Totals     *Totals
	FieldNames []string
}

const (
	maxWords      = 8
	maxFieldNames = 200
)

// Start begins the upkeep that searches need.
func (q *Intents) Start(jobs *background.Jobs) {
	jobs.Every(time.Second, "merging the index of fields", q.ledger.MergeFieldIndex)
	jobs.Every(5*time.Second, "preparing older intents for searches", func(ctx context.Context) error {
		for until := time.Now().Add(background.Timeout / 2); time.Now().Before(until); {
			if err := q.ledger.CatchUp(ctx); !errors.Is(err, ledger.ErrBehind) {
				return err
			}
		}
		return nil
	})
}

// List reads a page of the intents that the caller may see.
func (q *Intents) List(ctx context.Context, caller authority.Actor, s Search, after ledger.IntentCursor, limit int) (found Found, err error) {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return found, err
	}
	if err := refusal.CheckName("page_token", after.ID); err != nil {
		return found, err
	}
	f, err := q.filterOf(ctx, s)
	if err != nil {
		return found, err
	}
	f = seenBy(q.authority, who, f)
	if after.ID == "" {
		f, err = q.ledger.Plan(ctx, f, min(limit, chunkSize)+1)
		if err != nil {
			return found, refuseIfBehind(err)
		}
	}
	found.FieldNames = q.fieldNames(who, f.Action)
	found.Intents, found.Next, err = q.pageOfIntents(ctx, f, after, limit, who.MaySee)
	// An earlier bundle may have declared the field, so it is a mistake only if nothing is found.
	if err == nil && f.Field != "" && len(found.Intents) == 0 && after.ID == "" {
		if declared := q.fieldNames(who, ""); !slices.Contains(declared, f.Field) {
			return found, refusal.InvalidField("field", "no action here declares %q%s", f.Field, suggest.Hint(f.Field, declared))
		}
	}
	if err == nil && s.Counting != CountNone {
		found.Totals, err = q.totals(ctx, who, f, s.Counting, after.ID == "", found)
	}
	return found, refuseIfBehind(err)
}

// seenBy has the ledger leave out what the caller may not see, and gives the filter's principals all their ids.
func seenBy(present *access.Authority, who access.Caller, f ledger.IntentFilter) ledger.IntentFilter {
	f.Viewer = viewerOf(who)
	f.IDs = present.IDs(f.Party, f.Approver, f.Proposer, who.ID)
	return f
}

// viewerOf is nil for a caller who sees everything.
func viewerOf(who access.Caller) *ledger.Viewer {
	if who.InspectsAll() {
		return nil
	}
	return &ledger.Viewer{Party: who.ID, Sights: who.Sights()}
}

// refuseIfBehind gives no answer, where one would leave intents out.
func refuseIfBehind(err error) error {
	if errors.Is(err, ledger.ErrBehind) {
		return refusal.New(refusal.Precondition, refusal.SearchNotReady, "%v; try again in a few minutes", err)
	}
	return err
}

func (q *Intents) filterOf(ctx context.Context, s Search) (f ledger.IntentFilter, err error) {
	f = s.Filter
	err = checkNames(map[string]string{
		"action": f.Action, "resource": f.Resource, "principal": f.Party, "approver": f.Approver, "proposer": f.Proposer,
		"unit": f.Unit, "text": s.Text, "field": f.Field, "at_least": s.AtLeast, "at_most": s.AtMost,
	})
	if err != nil {
		return f, err
	}
	f.Words = textsearch.Words(s.Text)
	f.Field = strings.ToLower(f.Field)
	switch {
	case len(f.Words) > maxWords:
		return f, refusal.InvalidField("text", "it has %d words and the limit is %d", len(f.Words), maxWords)
	case len(f.Words) == 0 && (s.Text != "" || f.Field != ""):
		return f, refusal.InvalidField("text", "it has no word to look for")
	}
	f.MinAmount, err = q.bound("at_least", s.AtLeast, f.Unit, f.MinAmount)
	if err != nil {
		return f, err
	}
	f.MaxAmount, err = q.bound("at_most", s.AtMost, f.Unit, f.MaxAmount)
	if s.AtMost != "" && err == nil && f.MinAmount != nil && *f.MinAmount > *f.MaxAmount {
		err = refusal.InvalidField("at_most", "it is less than the least amount")
	}
	if err != nil || s.Budget == nil {
		return f, err
	}
	if err := refusal.CheckNote("budget", s.Budget.Grant+s.Budget.Budget+s.Budget.Subject); err != nil {
		return f, err
	}
	f.Charged, err = q.ledger.ChargedIn(ctx, *s.Budget)
	if errors.Is(err, ledger.ErrWideWindow) {
		err = refusal.InvalidField("budget", "%v", err)
	}
	return f, err
}

func checkNames(byField map[string]string) error {
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		if err := refusal.CheckName(field, byField[field]); err != nil {
			return err
		}
	}
	return nil
}

// bound gives a limit on amounts in minor units, whichever way it was written.
func (q *Intents) bound(field, decimal, unit string, minor *int64) (*int64, error) {
	switch {
	case decimal == "":
		return minor, nil
	case minor != nil:
		return nil, refusal.InvalidField(field, "the same limit is given in minor units too; leave one out")
	case unit == "":
		return nil, refusal.InvalidField(field, "an amount needs its unit, such as EUR")
	}
	amount, err := q.authority.Bundle().Units.ParseDecimal(decimal, unit)
	if err != nil {
		return nil, refusal.InvalidField(field, "%.40q is not an amount; %v", decimal, err)
	}
	return &amount, nil
}

// fieldNames lists the declared fields of the actions that match a pattern and that the caller has to do with.
func (q *Intents) fieldNames(who access.Caller, pattern string) []string {
	known := slices.Concat(who.ActionsSeen(), who.ActionsOf(authority.Propose))
	var names []string
	for name, a := range q.authority.Bundle().Actions {
		if (pattern == "" || authority.Match(pattern, name)) && authority.MatchAny(known, name) {
			names = append(names, a.FieldNames()...)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), maxFieldNames)]
}
