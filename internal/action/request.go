package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

// request is a compiled RequestSpec. The zero value renders as the nil request, which a target's marker takes.
type request struct {
	template connector.Template
	// exprs and variables are all that the template reads. Of a variable, only the first name is kept.
	exprs     []*expr.Expr
	variables []string
	// faulty says that a problem was reported, so that no further one is concluded from what is missing.
	faulty bool
	// replies learns how large the answers are, if this is a read.
	replies memory.Reader
}

// request has the target's kind compile one request.
func (c *compiler) request(key string, spec RequestSpec, names scope, role connector.Role) *request {
	r := &request{}
	helper := &requestCompiler{compiler: c, request: r, key: key, names: names, role: role}
	if role.OnlyReads() {
		for _, kind := range kinds.All {
			if keys, ok := kinds.Fill(kind, spec).(connector.ReadChecker); ok {
				keys.CheckRead(helper)
			}
		}
	}
	if c.target.Kind == nil {
		return r
	}
	before := len(c.problems)
	c.refuseForeignKeys(key, spec, kinds.RequestKeys())
	r.template = kinds.Fill(c.target.Kind, spec).Compile(helper)
	r.faulty = len(c.problems) > before
	return r
}

// refuseForeignKeys reports those of the keys that a request sets, but only other kinds have.
func (c *compiler) refuseForeignKeys(prefix string, spec RequestSpec, keys []kinds.Key) {
	usual := "this is not a key for " + c.traits.Noun
	if c.traits.Takes != "" {
		usual += ", which takes " + c.traits.Takes
	}
	own := kinds.KeysOf(c.target.Kind)
	for _, key := range keys {
		if spec[key.Name] != nil && !kinds.Has(own, key.Name) {
			c.Errorf(prefix+"."+key.Name, "%s", cmp.Or(key.Elsewhere, usual))
		}
	}
}

func (c *compiler) call(spec Spec) {
	role := connector.Call
	if spec.ReadOnly {
		role = connector.ReadOnlyCall
	}
	c.action.call = c.request("call", spec.Call.Request, c.scope, role)
	if c.target.Kind != nil {
		callOnly := slices.DeleteFunc(kinds.CallKeys(), func(key kinds.Key) bool { return !key.CallOnly })
		c.refuseForeignKeys("call", spec.Call.Request, callOnly)
	}
}

// requestCompiler is the connector.Compiler of one request.
type requestCompiler struct {
	compiler *compiler
	request  *request
	key      string
	names    scope
	role     connector.Role
}

func (c *requestCompiler) Role() connector.Role { return c.role }

func (c *requestCompiler) FullKey(key string) string {
	return strings.TrimSuffix(c.key+"."+key, ".")
}

func (c *requestCompiler) Errorf(key, format string, args ...any) {
	c.compiler.Errorf(c.FullKey(key), format, args...)
}

func (c *requestCompiler) Warnf(key, format string, args ...any) {
	c.compiler.Warnf(c.FullKey(key), format, args...)
}

func (c *requestCompiler) Objectf(key, format string, args ...any) {
	c.compiler.problems = append(c.compiler.problems, Problem{Key: c.FullKey(key), Message: fmt.Sprintf(format, args...), OnlyIfNew: true})
}

func (c *requestCompiler) Expr(key string, source Source, want policy.Kind) *expr.Expr {
	e := c.compiler.expr(c.FullKey(key), source, c.names, want)
	if e != nil {
		e.MaxBytes = callGrowth * c.compiler.paramsLimit
		c.request.exprs = append(c.request.exprs, e)
	}
	return e
}

func (c *requestCompiler) Variable(key string, name []string) *policy.Shape {
	c.request.variables = append(c.request.variables, name[0])
	shape := objectShape(c.names)
	for i, part := range name {
		if shape == nil {
			return nil
		}
		field, declared := shape.Fields[part]
		if !declared && (!shape.Open || shape.Kind&policy.KindObject == 0) {
			c.Errorf(key, "%s is not declared%s", strings.Join(name[:i+1], "."), suggest.Hint(part, slices.Sorted(maps.Keys(shape.Fields))))
			return nil
		}
		if field.Optional {
			c.compiler.needsOptional(c.FullKey(key), strings.Join(name[:i+1], "."), "")
		}
		shape = field.Shape
	}
	return shape
}

func (r *request) carriesID() bool {
	return slices.Contains(r.variables, nameIntentID) || slices.ContainsFunc(r.exprs, func(e *expr.Expr) bool { return e.Uses(nameIntentID) })
}

// lacksID reports whether the request exists, and is known not to carry the intent's id.
func (r *request) lacksID() bool { return r != nil && !r.faulty && !r.carriesID() }

// Render makes the call that every attempt sends.
func (i *Instance) Render(ctx context.Context) (connector.Request, error) {
	if err := i.needFacts(); err != nil {
		return nil, err
	}
	call, err := i.action.call.render(ctx, i.scope)
	if err == nil && call == nil {
		return nil, errors.New("call: it rendered as nothing, so nobody could approve it")
	}
	return call, err
}

// RunsAsRead reports whether a call that was rendered from the action goes through Read in place of Send.
func (a *Action) RunsAsRead(call connector.Request) bool {
	return a.Rules.ReadOnly && a.traits.ReadOnlyAsRead && call != nil
}

func (r *request) render(ctx context.Context, scope *policy.Scope) (connector.Request, error) {
	if r.template == nil {
		return nil, nil
	}
	return r.template.Render(ctx, scope)
}
