package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/policy"
)

const (
	maxResources     = 100
	maxResourceBytes = 1024
	maxUnitBytes     = 32
	maxKeyBytes      = 4096
	maxSummaryRunes  = 1000
)

// Derived is what Remit works out about an intent from its params and facts.
type Derived struct {
	// Resources is sorted, and holds at least one.
	Resources []string
	// Amount is nil, and Unit empty, for an action with no amount.
	Amount *int64
	Unit   string
	// BusinessKey is the canonical JSON of once_per, or nil.
	BusinessKey json.RawMessage
	// Summary is one printable line.
	Summary string
	// Fields are what people know the intent by, each as one printable line.
	Fields map[string]string
}

// derivation holds the expressions behind Derived, each with what it sets.
type derivation struct {
	resource *expr.Expr
	amount   *expr.Expr
	oncePer  *expr.Expr
	steps    []step
	fields   map[string]*expr.Expr
}

type step struct {
	*expr.Expr
	set func(*Derived, any) error
}

func (c *compiler) derivation(spec Spec) {
	d := &c.action.derivation
	add := func(key string, source Source, want policy.Kind, set func(*Derived, any) error) *expr.Expr {
		e := c.expr(key, source, c.scope, want)
		if e != nil {
			d.steps = append(d.steps, step{e, set})
		}
		return e
	}
	d.resource = add("resource", spec.Resource, policy.KindString|policy.KindArray, setResources)
	d.amount = add("amount", spec.Amount, policy.KindNumber, setAmount)
	add("unit_from", spec.UnitFrom, policy.KindString, setUnit)
	add("summary", spec.Summary, policy.KindString, setSummary)
	c.fields(spec.Fields)
	d.oncePer = add("once_per", spec.OncePer, policy.KindAny&^policy.KindNull, setBusinessKey)
	if key := d.oncePer; key != nil && (key.Uses(nameIntentID) || key.Uses(nameProposedAt)) {
		c.Errorf("once_per", "intent_id and proposed_at differ each time an agent asks, so this would catch no duplicate")
	}

	switch hasUnit := spec.Unit != "" || spec.UnitFrom != ""; {
	case spec.Unit != "" && spec.UnitFrom != "":
		c.Errorf("unit_from", "give unit or unit_from, not both")
	case spec.Amount != "" && !hasUnit:
		c.Errorf("amount", "an amount needs a unit; add unit, or unit_from")
	case spec.Amount == "" && hasUnit:
		c.refuse("", "a unit needs an amount", map[string]bool{"unit": spec.Unit != "", "unit_from": spec.UnitFrom != ""})
	case strings.HasPrefix(spec.Unit, nameParams+".") || strings.HasPrefix(spec.Unit, nameFacts+"."):
		c.Errorf("unit", "unit is fixed text; for an expression, write unit_from")
	case spec.Unit != "":
		if err := CheckUnit(spec.Unit); err != nil {
			c.Errorf("unit", "%v", err)
		}
	}
}

// Derive works out resources, amount, unit, business key, summary and fields.
func (i *Instance) Derive(ctx context.Context) (Derived, error) {
	if err := i.needFacts(); err != nil {
		return Derived{}, err
	}
	derived := Derived{Unit: i.action.Unit}
	for _, step := range i.action.derivation.steps {
		value, err := step.Eval(ctx, i.scope)
		if err != nil {
			return Derived{}, err
		}
		if err := step.set(&derived, value); err != nil {
			return Derived{}, step.Fail(err)
		}
	}
	if derived.Summary == "" {
		derived.Summary = plaintext.Printable(i.action.Name+" on "+strings.Join(derived.Resources, ", "), maxSummaryRunes)
	}
	var err error
	derived.Fields, err = i.fields(ctx)
	return derived, err
}

// BinaryBusinessKey is the business key that release 1 gave these params, or nil if it gave none.
func (i *Instance) BinaryBusinessKey(ctx context.Context) json.RawMessage {
	key := i.action.derivation.oncePer
	if key == nil {
		return nil
	}
	value, err := key.Eval(ctx, i.scope.Under(policy.Binary))
	if err != nil {
		return nil
	}
	return canonical.Encode(value)
}

func setResources(d *Derived, value any) error {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	if len(list) == 0 || len(list) > maxResources {
		return fmt.Errorf("an intent has 1 to %d resources, not %d", maxResources, len(list))
	}
	for _, item := range list {
		resource, ok := item.(string)
		if !ok {
			return expr.Not("a string or a list of strings")
		}
		if err := checkName(resource, maxResourceBytes); err != nil {
			return err
		}
		if connector.HasDotSegment(resource) {
			return connector.ErrDotSegment
		}
		d.Resources = append(d.Resources, resource)
	}
	slices.Sort(d.Resources)
	d.Resources = slices.Compact(d.Resources)
	return nil
}

func setAmount(d *Derived, value any) error {
	number, _ := value.(json.Number)
	amount, err := canonical.Number(number).Int64()
	if err != nil || amount < 0 || amount >= maxExact {
		return expr.Not("a whole number of minor units, from 0 to below 2^53")
	}
	d.Amount = &amount
	return nil
}

func setUnit(d *Derived, value any) error {
	unit, ok := value.(string)
	if !ok {
		return expr.Not("a string")
	}
	d.Unit = unit
	return CheckUnit(unit)
}

// CheckUnit says why a text cannot name a unit.
func CheckUnit(unit string) error {
	if strings.TrimSpace(unit) != unit {
		return errors.New("it begins or ends with a space")
	}
	return checkName(unit, maxUnitBytes)
}

func checkName(name string, most int) error {
	switch {
	case name == "":
		return errors.New("it is empty")
	case len(name) > most:
		return fmt.Errorf("it is longer than %d bytes", most)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, plaintext.IsControl):
		return errors.New("it holds a control character")
	}
	return nil
}

func setBusinessKey(d *Derived, value any) error {
	if value == nil {
		return errors.New("it is null")
	}
	d.BusinessKey = canonical.Encode(value)
	if len(d.BusinessKey) > maxKeyBytes {
		return fmt.Errorf("it is longer than %d bytes", maxKeyBytes)
	}
	return nil
}

func setSummary(d *Derived, value any) error {
	summary, ok := value.(string)
	if !ok {
		return expr.Not("a string")
	}
	d.Summary = plaintext.Printable(summary, maxSummaryRunes)
	return nil
}
