// Command protoc-gen-clients writes the API's messages and methods for the Python and TypeScript clients.
//
// The clients speak JSON and carry no protobuf runtime. They need only plain types, and for each field
// its kind, from which their codecs know its JSON form.
package main

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	protogen.Options{}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
		a, err := readAPI(plugin)
		if err != nil {
			return err
		}
		writePython(plugin.NewGeneratedFile("python/src/remit/api.py", ""), a)
		writeTypeScript(plugin.NewGeneratedFile("typescript/src/api.ts", ""), a)
		return nil
	})
}

// api is all that a client can send or receive.
type api struct {
	enums    []*protogen.Enum
	messages []*protogen.Message
	methods  []*protogen.Method
	// sent holds the messages that can be a part of a request.
	sent map[*protogen.Message]bool
}

func readAPI(plugin *protogen.Plugin) (api, error) {
	a := api{sent: map[*protogen.Message]bool{}}
	for _, file := range plugin.Files {
		// Remit is the client of TargetService.
		if !file.Generate || file.Desc.Services().ByName("TargetService") != nil {
			continue
		}
		a.enums = append(a.enums, file.Enums...)
		a.messages = append(a.messages, file.Messages...)
		for _, service := range file.Services {
			a.methods = append(a.methods, service.Methods...)
		}
	}
	for _, method := range a.methods {
		a.markSent(method.Input)
	}
	for _, message := range a.messages {
		for _, field := range message.Fields {
			if kind(field) == "" {
				return api{}, fmt.Errorf("%s: the clients' codecs do not know its type", field.Desc.FullName())
			}
		}
	}
	return a, nil
}

func (a api) markSent(message *protogen.Message) {
	if message == nil || a.sent[message] {
		return
	}
	a.sent[message] = true
	for _, field := range message.Fields {
		a.markSent(field.Message)
	}
}

var scalarKinds = map[protoreflect.Kind]string{
	protoreflect.StringKind: "string",
	protoreflect.BoolKind:   "bool",
	protoreflect.BytesKind:  "bytes",
	protoreflect.Int32Kind:  "int32",
	protoreflect.Int64Kind:  "int64",
}

var wellKnownKinds = map[protoreflect.FullName]string{
	"google.protobuf.Timestamp": "timestamp",
	"google.protobuf.Duration":  "duration",
	"google.protobuf.Struct":    "object",
	"google.protobuf.ListValue": "array",
	"google.protobuf.Value":     "value",
}

// kind says what a field holds, or each entry of a list or a map: one of the kinds above, or the name of
// a message or an enum. It is empty for anything else.
func kind(field *protogen.Field) string {
	d := field.Desc
	if d.IsMap() {
		if d.MapKey().Kind() != protoreflect.StringKind {
			return ""
		}
		d = d.MapValue()
	}
	var named protoreflect.Descriptor
	switch d.Kind() {
	case protoreflect.EnumKind:
		named = d.Enum()
	case protoreflect.MessageKind:
		named = d.Message()
	default:
		return scalarKinds[d.Kind()]
	}
	if named.FullName().Parent() == "remit.v1" {
		return string(named.Name())
	}
	return wellKnownKinds[named.FullName()]
}

// prefix is what an enum's values begin with in JSON, such as STATE_. The clients leave it out.
func prefix(enum *protogen.Enum) string {
	return strings.TrimSuffix(string(enum.Values[0].Desc.Name()), "UNSPECIFIED")
}

func path(method *protogen.Method) string {
	return fmt.Sprintf("/%s/%s", method.Parent.Desc.FullName(), method.Desc.Name())
}

// commentLines is the comment above a declaration, without its markers.
func commentLines(comments protogen.CommentSet) []string {
	var lines []string
	for line := range strings.Lines(string(comments.Leading)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}
