package action

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/policy"
)

const (
	maxFacts      = 16
	maxFactsBytes = 256 << 10
)

var factName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

type fact struct {
	name    string
	request *request
	value   *expr.Expr
}

// facts compiles the reads, which do not see one another, and returns the shape of their results.
func (c *compiler) facts(specs map[string]FactSpec) *policy.Shape {
	if len(specs) > maxFacts {
		c.Errorf("facts", "an action has at most %d facts", maxFacts)
	}
	shapes := scope{}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		key := "facts." + name
		shapes[name] = nil
		if !factName.MatchString(name) {
			c.Errorf(key, "a fact's name has only letters, digits and _, so that Rego can write facts.NAME")
		}
		read := c.request(key, specs[name].Request, c.scope, connector.Fact)
		c.action.facts = append(c.action.facts, fact{
			name, read,
			c.expr(key+".value", specs[name].Value, c.scope.with(nameResponse, responseShape), policy.KindAny),
		})
	}
	return objectShape(shapes)
}

// HasFacts reports whether the action reads its target before it decides.
func (a *Action) HasFacts() bool { return len(a.facts) > 0 }

// ResourceUsesFacts reports whether the action's resource may tell something that its target said.
func (a *Action) ResourceUsesFacts() bool { return a.derivation.resource.Uses(nameFacts) }

// ReadFacts reads the facts from the target, sets them and returns them. It returns nil if the action has none.
func (i *Instance) ReadFacts(ctx context.Context, c connector.Connector, env connector.Envelope) (json.RawMessage, error) {
	if !i.action.HasFacts() {
		return nil, nil
	}
	values := map[string]any{}
	for _, fact := range i.action.facts {
		var err error
		values[fact.name], err = i.readFact(ctx, c, env, fact)
		if err != nil {
			return nil, err
		}
	}
	facts := canonical.Encode(values)
	if len(facts) > maxFactsBytes {
		return nil, errFactsTooLarge
	}
	// Such as a number out of range: that is the target's fault, and must not become the policy's.
	if _, err := policy.NewInput(values); err != nil {
		return nil, errors.New("facts: they hold a value that Rego cannot read")
	}
	return facts, i.SetFacts(facts)
}

func (i *Instance) readFact(ctx context.Context, c connector.Connector, env connector.Envelope, fact fact) (any, error) {
	req, err := fact.request.render(ctx, i.scope)
	if err != nil {
		return nil, err
	}
	var value any
	var unusable error
	err = i.read(ctx, c, env, "facts", fact.request, req, func(reply connector.Reply, scope *policy.Scope) error {
		if partial := i.action.traits.Partial; partial != nil && partial(reply) {
			return errors.New("the answer goes on to another page, and a fact is read from one")
		}
		value, unusable = fact.from(ctx, reply, scope)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading facts.%s: %w", fact.name, err)
	}
	return value, unusable
}

var errFactsTooLarge = fmt.Errorf("facts: they are larger than %d KiB; keep less of each reply in value", maxFactsBytes>>10)

// from takes the fact from its reply. What it returns outlives the reply's room, so the call pays for it.
func (fact fact) from(ctx context.Context, reply connector.Reply, scope *policy.Scope) (any, error) {
	value, err := fact.value.Eval(ctx, scope)
	if err != nil {
		return nil, errors.New(expr.Discreet(err))
	}
	encoded := canonical.Encode(value)
	if len(encoded) > maxFactsBytes {
		return nil, errFactsTooLarge
	}
	// Facts are stored, and go into calls and matches, where a redacted one would be a wrong one.
	if !bytes.Equal(encoded, reply.Redact(encoded)) {
		return nil, fmt.Errorf("facts.%s holds one of the target's credentials; keep less of the reply in value or, if it is no secret, rename its variable to end in _ID", fact.name)
	}
	return value, memory.TabOf(ctx).Parsed(memory.JSONCost(encoded))
}

// SetFacts sets facts that were read earlier. Nil means none.
func (i *Instance) SetFacts(facts json.RawMessage) error {
	if len(facts) == 0 || string(facts) == "null" {
		i.facts = nil
		i.scope = i.scope.With(nameFacts, map[string]any{})
		return nil
	}
	decoded, err := Decode(facts)
	values, ok := decoded.(map[string]any)
	if !ok {
		return errors.Join(errors.New("facts: they are not a JSON object"), err)
	}
	i.facts = canonical.Encode(values)
	i.scope = i.scope.With(nameFacts, values)
	return nil
}

// needFacts keeps a deny rule from going quiet because its fact was never read.
func (i *Instance) needFacts() error {
	for _, fact := range i.action.facts {
		if _, ok := i.scope.At(nameFacts, fact.name); !ok {
			return fmt.Errorf("facts.%s has not been read", fact.name)
		}
	}
	return nil
}
