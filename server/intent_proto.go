package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func readProposal(p *remitv1.Proposal) (kernel.Proposal, error) {
	if p == nil {
		return kernel.Proposal{}, refusal.InvalidField("proposal", "it is required")
	}
	return kernel.Proposal{
		Action: p.GetAction(), Params: readStruct(p.GetParams()), IdempotencyKey: p.GetIdempotencyKey(), Purpose: p.GetPurpose(), Note: p.GetNote(),
		Evidence: p.GetEvidence(),
	}, nil
}

// readStruct is AsMap, except that NaN and infinity stay numbers, to be refused, instead of becoming strings.
func readStruct(s *structpb.Struct) map[string]any {
	fields := make(map[string]any, len(s.GetFields()))
	for name, value := range s.GetFields() {
		fields[name] = readValue(value)
	}
	return fields
}

func readValue(v *structpb.Value) any {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_NumberValue:
		return kind.NumberValue
	case *structpb.Value_StructValue:
		return readStruct(kind.StructValue)
	case *structpb.Value_ListValue:
		return append([]any{}, each(kind.ListValue.GetValues(), readValue)...)
	default:
		return v.AsInterface()
	}
}

// jsonProto gives stored JSON as a Value. A number that a Value would round becomes a string.
// It is only for sending: a large one cannot be looked into.
func jsonProto(raw json.RawMessage) *structpb.Value { return flattened(raw, valueTree) }

// structProto is jsonProto for an object.
func structProto(raw json.RawMessage) *structpb.Struct {
	return flattened(raw, func(raw json.RawMessage) *structpb.Struct { return valueTree(raw).GetStructValue() })
}

// listProto is jsonProto for an array.
func listProto(raw json.RawMessage) *structpb.ListValue {
	return flattened(raw, func(raw json.RawMessage) *structpb.ListValue { return valueTree(raw).GetListValue() })
}

func valueTree(raw json.RawMessage) *structpb.Value {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var decoded any
	if len(raw) == 0 || decoder.Decode(&decoded) != nil {
		return nil
	}
	return valueProto(decoded, 0)
}

// maxDepth keeps a message within what protobuf libraries will read. What lies deeper is given as JSON text.
const maxDepth = 30

func valueProto(v any, depth int) *structpb.Value {
	switch v := v.(type) {
	case nil:
		return structpb.NewNullValue()
	case bool:
		return structpb.NewBoolValue(v)
	case string:
		return structpb.NewStringValue(v)
	case json.Number:
		if f, faithful := canonical.Double(v); faithful && math.Abs(f) < 1<<53 {
			return structpb.NewNumberValue(f)
		}
		return structpb.NewStringValue(v.String())
	case []any:
		if depth < maxDepth {
			return structpb.NewListValue(&structpb.ListValue{Values: each(v, func(item any) *structpb.Value { return valueProto(item, depth+1) })})
		}
	case map[string]any:
		if depth < maxDepth {
			fields := make(map[string]*structpb.Value, len(v))
			for name, item := range v {
				fields[name] = valueProto(item, depth+1)
			}
			return structpb.NewStructValue(&structpb.Struct{Fields: fields})
		}
	}
	text, _ := json.Marshal(v) // it has just been decoded
	return structpb.NewStringValue(string(text))
}

func stateProto(s intent.State) remitv1.State {
	return remitv1.State(remitv1.State_value["STATE_"+string(s)])
}

func readStates(states []remitv1.State) ([]intent.State, error) {
	for _, s := range states {
		if _, known := remitv1.State_name[int32(s)]; !known || s == remitv1.State_STATE_UNSPECIFIED {
			return nil, refusal.InvalidField("states", "%v is not a state", s)
		}
	}
	return each(states, func(s remitv1.State) intent.State { return intent.State(strings.TrimPrefix(s.String(), "STATE_")) }), nil
}

func (s *Server) intentProto(in intent.Intent) (*remitv1.Intent, error) {
	content, err := pin.Open(in.Content, in.Digest)
	erased := errors.Is(err, pin.ErrErased)
	if err != nil && !erased {
		return nil, fmt.Errorf("intent %s: %w", in.ID, err)
	}
	out := &remitv1.Intent{
		Id: in.ID, State: stateProto(in.State), Digest: in.Digest, Bundle: in.Bundle, Erased: erased,
		Action: in.Action, Purpose: in.Purpose, Resources: in.Resources, Amount: in.Amount, Unit: in.Unit, Decimals: in.Units.Stated(in.Unit),
		Proposer: in.Proposer.ID, Compensates: in.Compensates, DuplicateOf: in.DuplicateOf,
		Summary: content.Summary, Note: content.Note, Params: structProto(content.Params),
		Facts: jsonProto(content.Facts), Call: callProto(in.Target, content), Evidence: evidenceProto(content),
		Reasons: each(in.Reasons, reasonProto), Attempts: int32(len(in.Attempts)), Result: jsonProto(in.Result),
		TargetSaid: in.TargetSaid, UndoneBy: in.UndoneBy(), DuplicateOfUndoneBy: in.HolderUndoneBy, Url: s.pageURL("/intents/" + in.ID),
		Fields:     content.Fields,
		ProposedAt: timeProto(in.ProposedAt), UpdatedAt: timeProto(in.UpdatedAt), EffectAt: timeProto(in.EffectAt),
	}
	if grants := in.ChargedGrants; grants != nil {
		out.Grant = grants.Propose
		out.ExecuteGrant = grants.Execute
	}
	s.addApprovals(out, &in)
	if in.Executor != nil {
		out.Executor = in.Executor.ID
	}
	if in.State.Waiting() {
		out.Deadline = timeProto(in.Deadline)
	}
	if in.Batch != nil {
		out.BatchId = in.Batch.ID
		out.BatchIndex = int32(in.Batch.Index)
	}
	return out, nil
}

// pageURL is the address of a page of the console, or empty if the server has no public one.
func (s *Server) pageURL(path string) string {
	if s.config.PublicURL == "" {
		return ""
	}
	return strings.TrimSuffix(s.config.PublicURL, "/") + path
}

func callProto(target string, content pin.Content) *remitv1.Call {
	if content.Call == nil {
		return nil
	}
	operation, body := content.Call.Describe()
	return &remitv1.Call{Target: target, Address: content.Address, Operation: operation, Body: body}
}

func reasonProto(r authority.Reason) *remitv1.Reason {
	return &remitv1.Reason{Code: string(r.Code), Message: strings.ToValidUTF8(r.Message, "\uFFFD")}
}
