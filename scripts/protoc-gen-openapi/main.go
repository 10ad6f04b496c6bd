// Command protoc-gen-openapi writes openapi.json, the OpenAPI 3.1 document of Remit's JSON API.
// buf.gen.yaml runs it, with two options that may each be repeated:
//
//	skip=SERVICE  leaves out a service that the HTTP port does not serve
//	open=METHOD   marks a method that needs no credential
//
// Every other method is in the document, so a new one cannot be forgotten.
//
// grpc-gateway's protoc-gen-openapiv3 describes only methods with an HTTP annotation, and Remit's have
// none. Nor does it know Remit's credentials, error details or heartbeats.
//
// The plugin imports nothing that buf generates, so it still runs when that code is missing or broken.
package main

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

// options are what the server knows and the .proto files do not say.
type options struct {
	skip map[protoreflect.FullName]bool
	open map[protoreflect.FullName]bool
}

func (o options) set(name, value string) error {
	switch name {
	case "skip":
		o.skip[protoreflect.FullName(value)] = true
	case "open":
		o.open[protoreflect.FullName(value)] = true
	default:
		return fmt.Errorf("reading options: there is no option %q; use skip or open", name)
	}
	return nil
}

func main() {
	chosen := options{
		skip: map[protoreflect.FullName]bool{},
		open: map[protoreflect.FullName]bool{},
	}
	protogen.Options{ParamFunc: chosen.set}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
		described, err := describeAPI(plugin.Files, chosen)
		if err != nil {
			return err
		}
		out := json.NewEncoder(plugin.NewGeneratedFile("openapi.json", ""))
		out.SetEscapeHTML(false)
		out.SetIndent("", "  ")
		return out.Encode(described)
	})
}
