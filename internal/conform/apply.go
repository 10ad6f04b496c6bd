package conform

import (
	"errors"
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/remit/remit/internal/effort"
)

// checker is one check of one value.
type checker struct {
	parts map[*jsonschema.Schema]*part
	meter *effort.Meter
	order func(a, b Fault) int

	path  []string
	first *Fault
	// referred is what each reference came to for each object or array. Any other value has no address, so
	// referredHere holds the same for the one being checked.
	referred     map[reference]outcome
	referredHere map[reference]outcome
	// following holds the references being followed, and cycles counts those that led back to themselves.
	following []following
	cycles    int
}

// mode says what the caller wants to know besides whether a value fits.
type mode struct {
	// quiet is for a branch that may fail: its faults are not the value's, so the first one ends it.
	quiet bool
	// listing asks which schemas took part, for an unevaluatedProperties or unevaluatedItems.
	listing bool
}

type outcome struct {
	fits bool
	// evaluated lists the schemas that the value itself fitted on the way, if they were asked for.
	evaluated []*jsonschema.Schema
}

type reference struct {
	to *jsonschema.Schema
	// collection is the address of an object or an array that is not empty, and so names one part of the value.
	collection uintptr
	mode       mode
}

type following struct {
	to    *jsonschema.Schema
	depth int
}

// application is one schema being applied to one value.
type application struct {
	*checker
	schema *jsonschema.Schema
	value  any
	mode   mode
	outcome
}

// About how much memory it takes to be inside one subschema, and to remember one reference.
const (
	bytesPerLevel     = 1024
	bytesPerReference = 160
)

func (c *checker) apply(schema *jsonschema.Schema, value any, m mode) outcome {
	defer c.meter.Release(bytesPerLevel)
	if !c.meter.Hold(bytesPerLevel) || !c.meter.Step(c.parts[schema].steps) {
		return outcome{}
	}
	m.listing = m.listing || schema.UnevaluatedProperties != nil || schema.UnevaluatedItems != nil
	a := application{checker: c, schema: schema, value: value, mode: m, outcome: outcome{fits: true}}
	if !a.assert() || a.settled() {
		return outcome{}
	}
	if m.listing {
		a.evaluated = []*jsonschema.Schema{schema}
	}
	if schema.Ref != nil {
		a.require(c.follow(schema.Ref, value, m))
	}
	switch v := value.(type) {
	case map[string]any:
		a.fields(v)
		a.branches()
		a.unevaluatedFields(v)
	case []any:
		a.items(v)
		a.branches()
		a.unevaluatedItems(v)
	default:
		a.branches()
	}
	return a.outcome
}

// settled reports that nothing more needs to be looked at.
func (a *application) settled() bool { return !a.fits && (a.mode.quiet || a.meter.Stopped()) }

func (a *application) fail(why jsonschema.ErrorKind) {
	a.fits = false
	if !a.mode.quiet {
		a.report(why)
	}
}

// stepsPerFault is for putting it in order, which may have to word it.
const stepsPerFault = 16

func (c *checker) report(why jsonschema.ErrorKind) {
	if !c.meter.Step(stepsPerFault) {
		return
	}
	if c.first == nil || c.order(Fault{c.path, why}, *c.first) < 0 {
		c.first = &Fault{slices.Clone(c.path), why}
	}
}

// assert has the library check the schema's own keywords. It returns false if the value is not even of
// the right sort, so that the rest of the schema has nothing to say.
func (a *application) assert() (rightSort bool) {
	p := a.parts[a.schema]
	if text, ok := a.value.(string); ok {
		var compiling int64
		if a.schema.Format != nil && a.schema.Format.Name == "regex" {
			compiling = a.meter.Pattern(text).Bytes
		}
		defer a.meter.Release(compiling)
		if !a.meter.Hold(compiling) || !a.meter.Step(compiling/256+a.matchingSteps(text)) {
			return false
		}
	}
	failure, failed := errors.AsType[*jsonschema.ValidationError](p.assertions.Validate(a.value))
	if !failed {
		return true
	}
	for _, cause := range failure.Causes {
		a.fail(cause.ErrorKind)
		switch cause.ErrorKind.(type) {
		case *kind.FalseSchema, *kind.Type, *kind.Const, *kind.Enum, *kind.Format:
			return false
		}
	}
	return true
}

func (a *application) matchingSteps(text string) int64 {
	if patterns := a.parts[a.schema].patterns; patterns.Instructions > 0 || a.schema.Format != nil {
		return patterns.Steps(len(text))
	}
	return int64(len(text)) / 1024
}

// follow applies a schema that a reference names. Only references can bring one schema to one value twice.
func (c *checker) follow(to *jsonschema.Schema, value any, m mode) outcome {
	key := reference{to, addressOf(value), m}
	if c.referred == nil {
		c.referred = map[reference]outcome{}
		c.referredHere = map[reference]outcome{}
	}
	remembered := c.referred
	if key.collection == 0 {
		remembered = c.referredHere
	}
	if known, ok := remembered[key]; ok {
		return known
	}
	here := following{to, len(c.path)}
	c.meter.Step(int64(len(c.following)) / 64)
	if slices.Contains(c.following, here) {
		c.cycles++
		if !m.quiet {
			c.report(&kind.RefCycle{URL: to.Location, KeywordLocation1: "$ref", KeywordLocation2: "$ref"})
		}
		return outcome{}
	}
	cycles := c.cycles
	c.following = append(c.following, here)
	result := c.apply(to, value, m)
	c.following = c.following[:len(c.following)-1]
	// What a cycle comes to depends on where it was entered.
	if c.cycles == cycles {
		remembered[key] = result
	}
	if key.collection != 0 {
		c.meter.Hold(bytesPerReference + 16*int64(len(result.evaluated)))
	}
	return result
}

func addressOf(value any) uintptr {
	switch value.(type) {
	case map[string]any, []any:
		if collection := reflect.ValueOf(value); collection.Len() > 0 {
			return collection.Pointer()
		}
	}
	return 0
}

// require takes the outcome of a subschema that the value must fit. That has reported its own faults.
func (a *application) require(inner outcome) {
	a.fits = a.accept(inner) && a.fits
}

// accept notes what a subschema evaluated, if the value fitted it, and says whether it did.
func (a *application) accept(inner outcome) bool {
	if !inner.fits || !a.mode.listing {
		return inner.fits
	}
	a.meter.Step(int64(len(inner.evaluated)*len(a.evaluated)) / 64)
	for _, schema := range inner.evaluated {
		if !slices.Contains(a.evaluated, schema) {
			a.evaluated = append(a.evaluated, schema)
		}
	}
	return true
}

// requireAll applies subschemas that the value must fit. Any of them may be nil.
func (a *application) requireAll(schemas ...*jsonschema.Schema) {
	for _, schema := range schemas {
		if schema != nil && !a.settled() {
			a.require(a.apply(schema, a.value, a.mode))
		}
	}
}

// try applies a subschema that the value need not fit.
func (a *application) try(schema *jsonschema.Schema) outcome {
	return a.apply(schema, a.value, mode{quiet: true, listing: a.mode.listing})
}

func (a *application) branches() {
	s := a.schema
	if s.Not != nil && !a.settled() && a.accept(a.try(s.Not)) {
		a.fail(&kind.Not{})
	}
	a.requireAll(s.AllOf...)
	if len(s.AnyOf) > 0 && !a.settled() {
		a.anyOf()
	}
	if len(s.OneOf) > 0 && !a.settled() {
		a.oneOf()
	}
	if s.If != nil && !a.settled() {
		if a.accept(a.try(s.If)) {
			a.requireAll(s.Then)
		} else {
			a.requireAll(s.Else)
		}
	}
}

func (a *application) anyOf() {
	matched := false
	for _, branch := range a.schema.AnyOf {
		matched = a.accept(a.try(branch)) || matched
		// Every branch that fits has a say in what was evaluated.
		if matched && !a.mode.listing {
			return
		}
	}
	if !matched {
		a.fail(&kind.AnyOf{})
	}
}

func (a *application) oneOf() {
	var matched []int
	for i, branch := range a.schema.OneOf {
		if a.accept(a.try(branch)) {
			matched = append(matched, i)
		}
		if len(matched) > 1 {
			break
		}
	}
	if len(matched) != 1 {
		a.fail(&kind.OneOf{Subschemas: matched})
	}
}
