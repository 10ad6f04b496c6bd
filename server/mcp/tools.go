package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/toolform"
)

// tool is an action that the caller may propose.
type tool struct {
	name   string
	action *remitv1.Action
	// renamed gives the param for each argument that had to be listed under another name.
	renamed map[string]string
	// doesTask says that the action is the effect of one of the caller's tasks, and changes something.
	doesTask bool
}

func newTool(name string, action *remitv1.Action, parts []*remitv1.Part) tool {
	return tool{
		name:     name,
		action:   action,
		renamed:  toolform.Portable(action.GetParams().AsMap()),
		doesTask: !action.GetReadOnly() && hasEffect(parts, action.GetName()),
	}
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

// argument is the name under which this tool takes one of Remit's own arguments. It never hides a param.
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
	toolform.Portable(schema)
	properties, _ := schema["properties"].(map[string]any)
	for name, description := range ownArguments {
		properties[t.argument(name)] = map[string]string{"type": "string", "description": description}
	}
	required, _ := schema["required"].([]any)
	if demand := t.action.GetEvidence(); demand != nil {
		properties[t.argument(evidenceArgument)] = evidenceSchema(demand)
		required = append(required, t.argument(evidenceArgument))
	}
	if t.doesTask {
		properties[t.argument(keyArgument)] = map[string]string{"type": "string", "description": taskKeyAdvice}
		required = append(required, t.argument(keyArgument))
	}
	if required != nil {
		schema["required"] = required
	}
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
	if t.doesTask && p.GetIdempotencyKey() == "" {
		// Under a derived key the task would never hear of the effect, and would ask for it again.
		return nil, fmt.Errorf("give %s. %s", t.argument(keyArgument), taskKeyAdvice)
	}
	if t.action.GetEvidence() != nil {
		name := t.argument(evidenceArgument)
		p.Evidence, err = readEvidence(name, params.GetFields()[name])
		if err != nil {
			return nil, err
		}
		delete(params.GetFields(), name)
	}
	return p, t.restoreNames(params)
}

// restoreNames gives the arguments that were listed under another name their params' names.
func (t tool) restoreNames(params *structpb.Struct) error {
	for argument, param := range t.renamed {
		value, given := params.GetFields()[argument]
		if !given {
			continue
		}
		if params.GetFields()[param] != nil {
			return fmt.Errorf("%s and %q are the same argument; give only one", argument, param)
		}
		params.GetFields()[param] = value
		delete(params.GetFields(), argument)
	}
	return nil
}

func readArguments(arguments json.RawMessage) (*structpb.Struct, error) {
	if len(arguments) == 0 || string(arguments) == "null" {
		return &structpb.Struct{}, nil
	}
	return client.Params(arguments)
}

// readOwn reads the arguments of one of Remit's own tools.
func readOwn[Arguments any](arguments json.RawMessage) (read Arguments, err error) {
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&read)
	return read, err
}
