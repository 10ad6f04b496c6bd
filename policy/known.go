package policy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
)

// known is what an inspection knows of a value. The zero value knows nothing.
type known struct {
	// name is for messages. Two values with one id are the same value.
	name, id string
	kind     Kind
	// shape is set for a part of the input.
	shape *Shape
	// constant is the value itself, if the Rego or a data file spells it out.
	constant ast.Value
	// items are those of a list that is written out, but is not constant.
	items []known

	defined bool
	// mayBeMissing is set for a variable whose source was not sure to be defined.
	mayBeMissing bool
	neverFalse   bool
	// isMember marks each member of a collection in turn, and isCount the result of count.
	isMember, isCount bool
	// madeBy names the function whose result it is, if any.
	madeBy string
	// claims holds the comparison that the value is the result of.
	claims []claim
}

func (k known) kinds() Kind { return cmp.Or(k.kind, KindAny) }

func (k known) String() string { return cmp.Or(k.name, "the value") }

func (k known) mayBeFalse() bool { return k.kinds()&KindBoolean != 0 && !k.neverFalse }

func (k known) text() (string, bool) {
	text, isText := k.constant.(ast.String)
	return string(text), isText
}

// list gives the items of a list whose length is known.
func (k known) list() (items []known, isList bool) {
	array, isConstant := k.constant.(*ast.Array)
	if !isConstant {
		return k.items, k.items != nil
	}
	array.Foreach(func(item *ast.Term) { items = append(items, constant(item.Value)) })
	return items, true
}

func constant(value ast.Value) known {
	return known{kind: kindOfValue(value), constant: value, defined: true, neverFalse: value != ast.Value(ast.Boolean(false))}
}

func kindOfValue(value ast.Value) Kind {
	switch value.(type) {
	case ast.Null:
		return KindNull
	case ast.Boolean:
		return KindBoolean
	case ast.Number:
		return KindNumber
	case ast.String:
		return KindString
	case *ast.Array, ast.Set, *ast.ArrayComprehension, *ast.SetComprehension:
		return KindArray
	case ast.Object, *ast.ObjectComprehension:
		return KindObject
	}
	return KindAny
}

// term works out what a term can be, and declares the variables that first appear in it.
func (i *inspector) term(term *ast.Term) known {
	if term == nil {
		return known{}
	}
	if ast.IsConstant(term.Value) {
		return constant(term.Value)
	}
	made := known{kind: kindOfValue(term.Value), defined: true}
	part := func(term *ast.Term) known {
		value := i.term(term)
		made.defined = made.defined && value.defined
		return value
	}
	switch value := term.Value.(type) {
	case ast.Var:
		if i.isNew(term) {
			i.bind(term, known{})
		}
		return i.vars[value]
	case ast.Ref:
		return i.ref(value, term.Location)
	case *ast.Array:
		value.Foreach(func(item *ast.Term) { made.items = append(made.items, part(item)) })
	case ast.Set:
		value.Foreach(func(item *ast.Term) { part(item) })
	case ast.Object:
		value.Foreach(func(key, field *ast.Term) {
			part(key)
			part(field)
		})
	case *ast.ArrayComprehension:
		i.inner(value.Body, false)
	case *ast.SetComprehension:
		i.inner(value.Body, false)
	case *ast.ObjectComprehension:
		i.inner(value.Body, false)
	default:
		return known{}
	}
	return made
}

func (i *inspector) ref(ref ast.Ref, at *ast.Location) known {
	var value known
	steps := ref[1:]
	switch {
	case ref[0].Equal(ast.InputRootDocument):
		value = known{name: i.inputName, id: "input", kind: i.input.Kinds(), shape: i.input, defined: i.input != nil}
	case ref[0].Equal(ast.DefaultRootDocument):
		value, steps = i.document(ref)
	default:
		value = i.term(ref[0])
	}
	for _, step := range steps {
		if i.isNew(step) {
			i.checkCollection(value, at)
			i.term(step)
			value = value.member()
			continue
		}
		key := i.term(step)
		i.checkIndex(value, key, at)
		i.checkWrapping(value, key, at)
		value = value.at(key)
	}
	if value.id == `input["action"]` && i.input != nil && i.actions != nil {
		value.shape = &Shape{Kind: KindString, Choices: i.actions}
	}
	return value
}

func (k known) member() known {
	member := known{isMember: true}
	if k.shape != nil && k.kind == KindArray {
		member.name = k.name + anyElement
		member.shape = k.shape.Items
		member.kind = member.shape.Kinds()
	}
	return member
}

// at is what lies under a key.
func (k known) at(key known) known {
	var value known
	if key.constant == nil {
		return value
	}
	name, isName := key.text()
	if object, ok := k.constant.(ast.Object); ok {
		if field := object.Get(ast.NewTerm(key.constant)); field != nil {
			value = constant(field.Value)
			value.defined = k.defined
		}
	}
	if k.shape != nil && isName {
		field, declared := k.shape.Fields[name]
		value.shape = field.Shape
		value.kind = field.Shape.Kinds()
		value.defined = k.defined && k.kind == KindObject && declared && !field.Optional && !field.partial
	}
	if k.id != "" {
		value.id = k.id + "[" + key.constant.String() + "]"
	}
	if isName && (k.name != "" || k.id == "input") {
		value.name = strings.TrimPrefix(k.name+"."+name, ".")
	}
	return value
}

// document follows a reference to a rule or a data file, and returns the steps that are left.
func (n *inspection) document(ref ast.Ref) (value known, rest ast.Ref) {
	node := n.program.compiler.RuleTree.Child(ref[0].Value)
	path := ref.StringPrefix()
	for at := 1; at < len(path); at++ {
		if node != nil {
			node = node.Child(path[at].Value)
		}
		if node == nil {
			return n.program.dataFile(path[:at+1]), ref[at+1:]
		}
		if len(node.Values) > 0 {
			value = n.valueOf(node.Values)
			value.id = cmp.Or(value.id, path[:at+1].String())
			value.name = node.Values[0].Head.Ref().GroundPrefix().String()
			return value, ref[at+1:]
		}
	}
	// A package, or the start of a longer head, is an object of the rules under it.
	return known{name: path.String(), kind: KindObject, defined: true}, ref[len(path):]
}

func (p *Program) dataFile(ref ast.Ref) known {
	var value known
	path, err := storage.NewPathForRef(ref)
	if err != nil {
		return value
	}
	// The store holds OPA's own form, so this copies nothing.
	stored, _ := p.store.Read(context.Background(), p.txn, path)
	if found, ok := stored.(ast.Value); ok {
		value = constant(found)
	}
	value.name = ref.String()
	value.id = value.name
	return value
}

// valueOf is what the definitions of one rule or function give together.
func (n *inspection) valueOf(definitions []*ast.Rule) known {
	value, done := n.values[definitions[0]]
	if !done {
		value = merged(n.branchesOf(definitions))
		n.values[definitions[0]] = value
	}
	return value
}

func merged(branches []*branch) known {
	value := known{neverFalse: true}
	for _, b := range branches {
		switch {
		case !b.Head.Ref().IsGround():
			return known{kind: KindObject, defined: true}
		case b.Head.RuleKind() == ast.MultiValue:
			return known{kind: KindArray, defined: true}
		}
		value.kind |= b.value.kinds()
		value.defined = value.defined || b.always()
		value.neverFalse = value.neverFalse && !b.value.mayBeFalse()
	}
	if len(branches) == 1 {
		value.shape = branches[0].value.shape
		value.constant = branches[0].value.constant
	}
	return value
}

// always reports whether the branch gives a value for every input.
func (b *branch) always() bool { return b.tests.count == 0 && b.value.defined }

// partialBuiltins are undefined for some operands, where the others fail.
var partialBuiltins = []string{"max", "min", "walk", "uuid.parse", "json.patch"}

// resultOf begins the name of what a call gives.
const resultOf = "the result of "

// result is what a call gives.
func (n *inspection) result(function ast.Ref, arguments []known) known {
	name := function.String()
	var value known
	if definitions := n.program.compiler.GetRulesExact(function); len(definitions) > 0 {
		value = n.valueOf(definitions)
		name = definitions[0].Head.Ref().String()
	} else if name == strictTemplate {
		return known{kind: KindString, defined: true}
	} else if builtin := ast.BuiltinMap[name]; builtin != nil && builtin.Decl.Result() != nil {
		value = known{kind: kindOf(builtin.Decl.Result()), defined: !slices.Contains(partialBuiltins, name), isCount: name == ast.Count.Name}
		name = cmp.Or(builtin.Infix, name)
	}
	if name == ast.ObjectGet.Name {
		value.kind = arguments[0].at(arguments[1]).kinds() | arguments[2].kinds()
	}
	value.name = resultOf + name
	value.defined = value.defined && !slices.ContainsFunc(arguments, func(argument known) bool { return !argument.defined })
	return value
}
