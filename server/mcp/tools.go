package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// tool is an action that the caller may propose.
type tool struct {
	name   string
	action *remitv1.Action
}

// The strictest clients take only such names.
const maxName = 64

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func (a api) tools(ctx context.Context) ([]tool, error) {
	list, err := a.intents.ListActions(ctx, &remitv1.ListActionsRequest{})
	if err != nil {
		return nil, err
	}
	claims := map[string]int{waitTool.Name: 1}
	for _, action := range list.GetActions() {
		claims[plainName(action)]++
		claims[markedName(action)]++
	}
	var tools []tool
	for _, action := range list.GetActions() {
		// Of two actions with one plain name neither keeps it, so that a stale list cannot call the wrong one.
		name := plainName(action)
		if claims[name] > 1 || len(name) > maxName {
			name = markedName(action)
		}
		if slices.Contains(action.GetRights(), "propose") {
			tools = append(tools, tool{name: name, action: action})
		}
	}
	return tools, nil
}

func plainName(action *remitv1.Action) string {
	return notInName.ReplaceAllString(action.GetName(), "_")
}

func markedName(action *remitv1.Action) string {
	sum := sha256.Sum256([]byte(action.GetName()))
	return fmt.Sprintf("%.*s_%x", maxName-9, plainName(action), sum[:4])
}

func (t tool) mayExecute() bool { return slices.Contains(t.action.GetRights(), "execute") }

// The arguments that every tool takes beside its action's params.
const (
	keyArgument     = "idempotency_key"
	purposeArgument = "purpose"
	noteArgument    = "note"
)

var ownArguments = map[string]string{
	keyArgument:     "Optional. Names this piece of work, such as invoice/1042. The same key never acts twice. Keep it when you retry.",
	purposeArgument: "Optional. Why, in the one word that your operator gave you for it.",
	noteArgument:    "Optional. What a person who must approve this should know.",
}

// argument is the name under which this tool takes one of ownArguments. It never hides a param.
func (t tool) argument(name string) string {
	schema := t.action.GetParams().GetFields()
	if closed, ok := schema["additionalProperties"].GetKind().(*structpb.Value_BoolValue); !ok || closed.BoolValue || schema["patternProperties"] != nil {
		name = "remit_" + name // there may be params that properties does not list
	}
	for schema["properties"].GetStructValue().GetFields()[name] != nil {
		name = "remit_" + name
	}
	return name
}

func (t tool) describe() *sdk.Tool {
	schema := t.action.GetParams().AsMap()
	properties := t.action.GetParams().GetFields()["properties"].GetStructValue().AsMap()
	for name, description := range ownArguments {
		properties[t.argument(name)] = map[string]string{"type": "string", "description": description}
	}
	schema["properties"] = properties
	description := t.action.GetDescription()
	if !t.mayExecute() {
		description = strings.TrimSpace(description + " You can only propose this; someone else has it carried out.")
	}
	return &sdk.Tool{
		Name: t.name, Title: t.action.GetName(), Description: description, InputSchema: schema,
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: t.action.GetReadOnly()},
	}
}

// proposal splits a call's arguments into params and the rest.
func (t tool) proposal(arguments json.RawMessage) (*remitv1.Proposal, error) {
	params, err := readArguments(arguments)
	if err != nil {
		return nil, err
	}
	p := &remitv1.Proposal{Action: t.action.GetName(), Params: params}
	for name, into := range map[string]*string{keyArgument: &p.IdempotencyKey, purposeArgument: &p.Purpose, noteArgument: &p.Note} {
		name = t.argument(name)
		switch value := params.GetFields()[name].GetKind().(type) {
		case nil, *structpb.Value_NullValue:
		case *structpb.Value_StringValue:
			*into = value.StringValue
		default:
			return nil, fmt.Errorf("%s must be a string", name)
		}
		delete(params.GetFields(), name)
	}
	return p, nil
}

func readArguments(arguments json.RawMessage) (*structpb.Struct, error) {
	if len(arguments) == 0 || string(arguments) == "null" {
		return &structpb.Struct{}, nil
	}
	return client.Params(arguments)
}
