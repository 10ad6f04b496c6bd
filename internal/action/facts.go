package action

import (
	"bytes"
	"cmp"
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
	"github.com/remit/remit/internal/suggest"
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
	// absent may be nil.
	absent *expr.Expr
	target string
	traits connector.Traits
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
		c.action.facts = append(c.action.facts, c.fact(key, name, specs[name]))
	}
	return objectShape(shapes)
}

func (c *compiler) fact(key, name string, spec FactSpec) fact {
	targetName := cmp.Or(spec.Target, c.action.Target)
	target, declared := c.others[targetName]
	if !declared && spec.Target != "" {
		c.Errorf(key+".target", "no such target %q%s", spec.Target, suggest.Hint(spec.Target, slices.Sorted(maps.Keys(c.others))))
	}
	// The keys of a request are those of its own target's kind.
	at := newCompiler(target, c.program)
	at.action = c.action
	request := at.request(key, spec.Request, c.scope, connector.Fact)
	c.problems = append(c.problems, at.problems...)
	return fact{
		name: name, target: targetName, traits: at.traits, request: request,
		value:  c.expr(key+".value", spec.Value, c.scope.with(nameResponse, responseShape), policy.KindAny),
		absent: c.absence(key+".absent", spec.Absent),
	}
}

// HasFacts reports whether the action reads its target before it decides.
func (a *Action) HasFacts() bool { return len(a.facts) > 0 }

// ResourceUsesFacts reports whether the action's resource may tell something that its target said.
func (a *Action) ResourceUsesFacts() bool { return a.derivation.resource.Uses(nameFacts) }

// Others gives the connector of one of the bundle's targets, by name.
type Others func(target string) connector.Connector

// ReadFacts reads the facts, sets them and returns them. It returns nil if the action has none.
// c is the action's own target, and others is asked only for a fact that names another.
func (i *Instance) ReadFacts(ctx context.Context, c connector.Connector, others Others, env connector.Envelope) (json.RawMessage, error) {
	if !i.action.HasFacts() {
		return nil, nil
	}
	values := map[string]any{}
	for _, fact := range i.action.facts {
		from := c
		to := env
		if fact.target != i.action.Target {
			from = others(fact.target)
			to.Address = "" // only the call's is pinned
		}
		var err error
		values[fact.name], err = i.readFact(ctx, from, to, fact)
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
	from := reading{kind: nameFacts, target: fact.target, request: fact.request}
	if fact.absent != nil {
		from.alsoTakes = mayTellOfAbsence
	}
	err = i.read(ctx, c, env, from, req, func(reply connector.Reply, scope *policy.Scope, failure error) error {
		if partial := fact.traits.Partial; partial != nil && partial(reply) {
			return errors.New("the answer goes on to another page, and a fact is read from one")
		}
		// A success lacks the fields of an error, and can be read without absent.
		if absent, _ := saysSo(ctx, fact.absent, reply, scope); absent {
			return nil
		}
		if failure != nil {
			return failure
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
