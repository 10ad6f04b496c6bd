package action

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/policy"
)

const (
	nameSince = "since"
	nameUntil = "until"

	maxRecordID   = 256
	defaultPeriod = 48 * time.Hour
)

// InventorySpec lists the target's records of a period. Its request sees since and until.
type InventorySpec struct {
	Request  RequestSpec `keys:"request"`
	Records  Source      `yaml:"records"`
	More     Source      `yaml:"more"`
	Next     Source      `yaml:"next"`
	MaxPages *int        `yaml:"max_pages"`

	ID       Source `yaml:"id,required"`
	Intent   Source `yaml:"intent,required"`
	Amount   Source `yaml:"amount"`
	UnitFrom Source `yaml:"unit_from"`
	Resource Source `yaml:"resource"`
	OncePer  Source `yaml:"once_per"`
	Time     Source `yaml:"time"`

	Lag    time.Duration `yaml:"lag"`
	Every  time.Duration `yaml:"every"`
	Period time.Duration `yaml:"period"`
}

// Inventory is how an action's records are listed.
type Inventory struct {
	// Lag is how long a change may take to show in the list.
	Lag time.Duration
	// Every is how often the last Period is reconciled. Zero means only on demand.
	Every, Period time.Duration
	// Lacks names the keys without which a forgotten intent cannot be made again from its record.
	Lacks []string

	action           *Action
	pages            pager
	id, intent, time *expr.Expr
	steps            []step
}

// Record is one effect in the target's list.
type Record struct {
	ID string
	// Intent is the intent id that it carries, if any.
	Intent string
	// Outcome is succeeded, processing or failed.
	Outcome intent.Outcome
	// Derived has what the inventory declares, and no summary.
	Derived
	// Copy is nil once a list's room for copies is used up.
	Copy *RecordCopy
}

func (c *compiler) inventory(action Spec) {
	spec := action.Inventory
	if spec == nil {
		return
	}
	if action.ReadOnly {
		c.Errorf("inventory", "a read-only action leaves no records")
	}
	inv := &Inventory{action: c.action, Lag: cmp.Or(spec.Lag, action.Recovery.Settle), Every: spec.Every, Period: cmp.Or(spec.Period, max(defaultPeriod, 2*spec.Every))}
	if inv.Period <= inv.Every+inv.Lag && inv.Every > 0 {
		c.Errorf("inventory.period", "it must be longer than every plus lag, or some records would never be compared")
	}
	names := scope{nameSince: textShape, nameUntil: textShape}
	paging := ReadbackSpec{Request: spec.Request, Records: spec.Records, More: spec.More, Next: spec.Next, MaxPages: cmp.Or(spec.MaxPages, new(maxPages))}
	inv.pages = c.pager("inventory", paging, names, connector.Inventory)
	record := names.with(nameResponse, responseShape).with(nameRecord, nil)
	inv.id = c.expr("inventory.id", spec.ID, record, policy.KindString|policy.KindNumber)
	inv.intent = c.expr("inventory.intent", spec.Intent, record, policy.KindString|policy.KindNull)
	inv.time = c.expr("inventory.time", spec.Time, record, policy.KindString|policy.KindNumber|policy.KindNull)
	for _, field := range []struct {
		key            string
		source, action Source
		kind           policy.Kind
		set            func(*Derived, any) error
	}{
		{"resource", spec.Resource, action.Resource, policy.KindString | policy.KindArray, setResources},
		{"amount", spec.Amount, action.Amount, policy.KindNumber, setAmount},
		{"unit_from", spec.UnitFrom, action.UnitFrom, policy.KindString, setUnit},
		{"once_per", spec.OncePer, action.OncePer, policy.KindAny &^ policy.KindNull, setBusinessKey},
	} {
		switch e := c.expr("inventory."+field.key, field.source, record, field.kind); {
		case e != nil && field.action == "":
			c.Errorf("inventory."+field.key, "the action has no %s to compare this with", field.key)
		case e != nil:
			inv.steps = append(inv.steps, step{e, field.set})
		case field.action != "":
			inv.Lacks = append(inv.Lacks, field.key)
		}
	}
	if action.Amount != "" && spec.Amount == "" {
		c.Warnf("inventory", "with no amount, reconcile cannot find a wrong one")
	}
	c.action.Inventory = inv
}

// Read lists the records of a period, each once. It fails unless it has understood every one.
func (inv *Inventory) Read(ctx context.Context, c connector.Connector, since, until time.Time) ([]Record, error) {
	records, err := inv.ReadAtMost(ctx, c, since, until, connector.MaxRecords)
	if errors.Is(err, ErrManyRecords) {
		return nil, fmt.Errorf("the period has more than %d records; choose a shorter one", connector.MaxRecords)
	}
	return records, err
}

// ErrManyRecords says that a period has more records than were allowed for.
var ErrManyRecords = errors.New("the period has too many records")

// ReadAtMost is Read for a caller that has room for only so many records.
func (inv *Inventory) ReadAtMost(ctx context.Context, c connector.Connector, since, until time.Time, most int) ([]Record, error) {
	// Times are given in whole seconds, so the period is rounded outwards.
	from := timestamp(since)
	to := timestamp(until.Add(time.Second))
	i := &Instance{action: inv.action, scope: emptyScope.With(nameSince, from).With(nameUntil, to)}
	var records []Record
	place := map[string]int{}
	var room copyRoom
	err := i.walk(ctx, c, connector.Envelope{Action: inv.action.Name}, &inv.pages, func(reply connector.Reply, page *policy.Scope, _ int) (bool, error) {
		items, err := expr.As[[]any](ctx, inv.pages.records, page, "a list")
		for _, item := range items {
			record, err := inv.record(ctx, reply, page, item)
			if err != nil {
				return false, fmt.Errorf("record %d: %s", len(records)+1, expr.Discreet(err))
			}
			record.Copy = inv.copyOf(ctx, &room, record, reply, page, item)
			if at, seen := place[record.ID]; seen {
				records[at] = record
			} else {
				place[record.ID] = len(records)
				records = append(records, record)
			}
		}
		if len(records) > most {
			return false, ErrManyRecords
		}
		return true, err
	})
	if errors.Is(err, ErrManyRecords) {
		return nil, err
	}
	if err != nil {
		return nil, errors.New(expr.Discreet(err))
	}
	return records, nil
}

func (inv *Inventory) record(ctx context.Context, reply connector.Reply, page *policy.Scope, item any) (r Record, err error) {
	scope := page.With(nameRecord, item)
	r = Record{Outcome: intent.OutcomeSucceeded, Derived: Derived{Unit: inv.action.Unit}}
	r.ID, err = recordID(ctx, inv.id, scope)
	if err != nil {
		return r, err
	}
	carried, err := inv.intent.Eval(ctx, scope)
	if err != nil {
		return r, err
	}
	r.Intent, _ = carried.(string)
	for _, step := range inv.steps {
		value, err := step.Eval(ctx, scope)
		if err != nil {
			return r, err
		}
		if err := step.set(&r.Derived, value); err != nil {
			return r, step.Fail(err)
		}
	}
	if kept := canonical.Encode([]any{r.ID, anys(r.Resources), r.Unit}); !bytes.Equal(kept, reply.Redact(kept)) {
		return r, errors.New("its id or resource holds one of the target's credentials")
	}
	if inv.action.status != nil {
		chosen, err := inv.action.statusOf(ctx, scope)
		if err != nil {
			return r, err
		}
		r.Outcome = chosen.outcome
	}
	return r, nil
}

func recordID(ctx context.Context, e *expr.Expr, scope *policy.Scope) (string, error) {
	value, err := e.Eval(ctx, scope)
	if err != nil {
		return "", err
	}
	id, _ := value.(string)
	if number, ok := value.(json.Number); ok {
		id = number.String()
	}
	if checkName(id, maxRecordID) != nil {
		return "", e.Fail(expr.Not("a number, or a short string of one line"))
	}
	return id, nil
}
