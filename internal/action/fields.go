package action

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/plaintext"
	"github.com/remit/remit/policy"
)

const (
	maxFields     = 16
	maxFieldRunes = 500
	fieldsKey     = "fields."
)

var fieldName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// fields compiles what people know an intent by.
func (c *compiler) fields(sources map[string]Source) {
	if len(sources) > maxFields {
		c.Errorf("fields", "there are %d and the limit is %d", len(sources), maxFields)
		return
	}
	compiled := map[string]*expr.Expr{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if !fieldName.MatchString(name) {
			c.Errorf(fieldsKey+name, "a field's name is up to 40 lower-case letters, digits and underscores, and begins with a letter")
		}
		compiled[name] = c.expr(fieldsKey+name, sources[name], c.scope, policy.KindString|policy.KindNumber|policy.KindBoolean|policy.KindArray)
	}
	c.action.derivation.fields = compiled
}

// fields leaves out one that is undefined, null or empty, as that of an optional param may be.
func (i *Instance) fields(ctx context.Context) (map[string]string, error) {
	var values map[string]string
	for name, e := range i.action.derivation.fields {
		value, err := e.Eval(ctx, i.scope)
		if err != nil && !errors.Is(err, policy.ErrUndefined) {
			return nil, err
		}
		text := fieldText(value)
		if strings.TrimSpace(text) == "" {
			continue
		}
		if values == nil {
			values = map[string]string{}
		}
		values[name] = plaintext.Printable(text, maxFieldRunes)
	}
	return values, nil
}

func fieldText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	case json.Number:
		return string(canonical.Number(value))
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = fieldText(item)
		}
		return strings.Join(items, ", ")
	}
	return string(canonical.Encode(value))
}

// FieldNames lists the declared fields, in order.
func (a *Action) FieldNames() []string { return slices.Sorted(maps.Keys(a.derivation.fields)) }
