package main

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var (
	text     = schema{Type: "string"}
	duration = schema{Type: "string", Pattern: `^-?[0-9]+(\.[0-9]{1,9})?s$`}
)

// scalars are as protojson writes them.
var scalars = map[protoreflect.Kind]schema{
	protoreflect.BoolKind:   {Type: "boolean"},
	protoreflect.StringKind: text,
	protoreflect.BytesKind:  {Type: "string", Format: "byte", ContentEncoding: "base64"},
	protoreflect.Int32Kind:  {Type: "integer", Format: "int32"},
	protoreflect.Uint32Kind: {Type: "integer", Format: "int64"},
	protoreflect.Int64Kind:  {Type: "string", Format: "int64", Pattern: `^-?[0-9]+$`},
	protoreflect.Uint64Kind: {Type: "string", Format: "uint64", Pattern: `^[0-9]+$`},
	protoreflect.DoubleKind: {Type: "number", Format: "double"},
}

// wellKnown are the messages that protojson does not write as an object of their fields.
var wellKnown = map[protoreflect.FullName]schema{
	"google.protobuf.Duration":  duration,
	"google.protobuf.Timestamp": {Type: "string", Format: "date-time"},
	"google.protobuf.Struct":    mapOf(schema{}),
	"google.protobuf.ListValue": listOf(schema{}),
	"google.protobuf.Value":     {},
}

func listOf(item schema) schema { return schema{Type: "array", Items: &item} }

func mapOf(value schema) schema { return schema{Type: "object", AdditionalProperties: &value} }

// catalog collects the named schemas, and whatever could not be described truly.
type catalog struct {
	byName   map[string]schema
	seen     map[protoreflect.FullName]bool
	problems []error
}

func newCatalog() *catalog {
	return &catalog{byName: map[string]schema{}, seen: map[protoreflect.FullName]bool{}}
}

func (c *catalog) add(name string, described schema) {
	if _, taken := c.byName[name]; taken {
		c.problems = append(c.problems, fmt.Errorf("naming schemas: two are called %s; rename one", name))
	}
	c.byName[name] = described
}

// define refers to a message or an enum, and describes it the first time. The name leaves out the
// package, since generated clients take it for their type's.
func (c *catalog) define(of protoreflect.Descriptor, describe func() schema) schema {
	name := strings.TrimPrefix(string(of.FullName()), string(of.ParentFile().Package())+".")
	if !c.seen[of.FullName()] {
		c.seen[of.FullName()] = true // before its fields, which may refer to it
		c.add(name, describe())
	}
	return refTo(name)
}

// message leaves an object open to other fields, so that a client still reads a later release's answers.
func (c *catalog) message(message *protogen.Message) schema {
	if known, ok := wellKnown[message.Desc.FullName()]; ok {
		return known
	}
	if message.Desc.ParentFile().Package() == "google.protobuf" {
		c.problems = append(c.problems, fmt.Errorf("describing %s: add its JSON form to wellKnown", message.Desc.FullName()))
	}
	return c.define(message.Desc, func() schema {
		object := schema{
			Description:      prose(message.Comments),
			Type:             "object",
			Properties:       map[string]schema{},
			DependentSchemas: map[string]schema{},
		}
		for _, field := range message.Fields {
			name := field.Desc.JSONName()
			object.Properties[name] = c.field(field).described(fieldProse(field))
			if others := rivals(field); len(others) > 0 {
				object.DependentSchemas[name] = without(others)
			}
		}
		return object
	})
}

func (c *catalog) field(field *protogen.Field) schema {
	switch {
	case field.Desc.IsMap():
		return mapOf(c.value(field.Message.Fields[1]))
	case field.Desc.IsList():
		return listOf(c.value(field))
	}
	return c.value(field)
}

// value describes one of a field's values.
func (c *catalog) value(field *protogen.Field) schema {
	switch {
	case field.Message != nil:
		return c.message(field.Message)
	case field.Enum != nil:
		return c.enum(field.Enum)
	}
	scalar, ok := scalars[field.Desc.Kind()]
	if !ok {
		c.problems = append(c.problems, fmt.Errorf("describing %s: add the JSON form of %s to scalars", field.Desc.FullName(), field.Desc.Kind()))
	}
	return scalar
}

func (c *catalog) enum(enum *protogen.Enum) schema {
	return c.define(enum.Desc, func() schema {
		described := schema{Type: "string", Description: prose(enum.Comments) + "\n"}
		for _, value := range enum.Values {
			described.Enum = append(described.Enum, string(value.Desc.Name()))
			described.Description += fmt.Sprintf("\n- %s: %s", value.Desc.Name(), prose(value.Comments))
		}
		return described
	})
}

// rivals are the other fields of a field's oneof.
func rivals(field *protogen.Field) []string {
	if field.Oneof == nil {
		return nil
	}
	var names []string
	for _, other := range field.Oneof.Fields {
		if other != field {
			names = append(names, other.Desc.JSONName())
		}
	}
	return names
}

// without allows an object that has none of these fields. Under dependentSchemas, validators enforce it
// and generators still see one plain object, where oneOf would have them make a type for each choice.
func without(names []string) schema {
	forbidden := map[string]schema{}
	for _, name := range names {
		forbidden[name] = schema{Not: &schema{}}
	}
	return schema{Properties: forbidden}
}

// fieldProse adds to a field's comment what its declaration shows in the .proto file.
func fieldProse(field *protogen.Field) string {
	description := prose(field.Comments)
	if others := rivals(field); len(others) > 0 {
		description += " Never together with " + strings.Join(others, " or ") + "."
	}
	if field.Desc.HasPresence() && field.Message == nil {
		description += " It is present whenever it is set, even to its default."
	}
	return description
}
