package mcp

import (
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// evidenceArgument is taken only by the tools of actions that demand evidence.
const evidenceArgument = "evidence"

const memberEvidenceSchema = `
	"evidence": {"type": "object", "additionalProperties": {"type": "string"},
		"description": "If that tool takes evidence, give it here and not in params: a result's handle for each slot."},`

// handles holds the handle of a result by its task, which is also the name of the slot that it can fill.
type handles map[string]string

type objectSchema struct {
	Type        string                `json:"type"`
	Description string                `json:"description"`
	Properties  map[string]textSchema `json:"properties"`
	Required    []string              `json:"required,omitempty"`
	AllowsMore  bool                  `json:"additionalProperties"`
}

type textSchema struct {
	Type        string `json:"type"`
	Description string `json:"description"`
}

func evidenceSchema(demand *remitv1.EvidenceDemand) objectSchema {
	schema := objectSchema{
		Type: "object",
		Description: fmt.Sprintf("The results that this call rests on, all from one run of %s about the same matter, and built on nothing older than %s. "+
			"When you claim or gather a task of that run, or get the run, the answer has their handles under evidence and this tool's name. Never make one up.",
			demand.GetTopology(), demand.GetMaxAge().AsDuration()),
		Properties: map[string]textSchema{},
	}
	for _, slot := range demand.GetSlots() {
		description := fmt.Sprintf("The handle of the result of the task %s.", slot.GetName())
		if slot.GetIfWoken() {
			description += " Required only if a route has woken that task (if_woken); otherwise leave it out."
		} else {
			schema.Required = append(schema.Required, slot.GetName())
		}
		if slot.GetMayBeIncomplete() {
			description += " The result may be incomplete."
		}
		schema.Properties[slot.GetName()] = textSchema{Type: "string", Description: description}
	}
	return schema
}

// readEvidence drops empty slots, so that all ways to leave one out make the same request.
func readEvidence(argument string, value *structpb.Value) (handles, error) {
	if !isNull(value) && value.GetStructValue() == nil {
		return nil, fmt.Errorf("%s must be an object with a handle for each slot", argument)
	}
	cited := handles{}
	for slot, handle := range value.GetStructValue().GetFields() {
		if _, isText := handle.GetKind().(*structpb.Value_StringValue); !isText && !isNull(handle) {
			return nil, fmt.Errorf("%s: the slot %.128q takes a handle, which is a string", argument, slot)
		}
		if handle.GetStringValue() != "" {
			cited[slot] = handle.GetStringValue()
		}
	}
	return cited, nil
}

func isNull(value *structpb.Value) bool {
	_, null := value.GetKind().(*structpb.Value_NullValue)
	return null || value == nil
}

func citedBy(in *remitv1.Intent) handles {
	cited := handles{}
	for _, slot := range in.GetEvidence() {
		if slot.GetHandle() != "" {
			cited[slot.GetSlot()] = slot.GetHandle()
		}
	}
	return cited
}

// citation is a proposal's evidence as a derived key covers it. It is empty if there is none, so that
// replicas of an earlier release derive the same key.
func citation(p *remitv1.Proposal) []byte {
	if len(p.GetEvidence()) == 0 {
		return nil
	}
	text, _ := json.Marshal(p.GetEvidence()) // strings, in the order of their keys
	return text
}

// mendable are the denials that may be no more than a wrong handle or a wrong param.
var mendable = []run.Code{run.EvidenceMissing, run.EvidenceUnknown, run.EvidenceWrongTask, run.EvidenceSuperseded, run.EvidenceDisagrees}

func miscited(in *remitv1.Intent) bool {
	for _, why := range in.GetReasons() {
		if !slices.Contains(mendable, run.Code(why.GetCode())) {
			return false
		}
	}
	return in.GetState() == remitv1.State_STATE_DENIED && len(in.GetReasons()) > 0
}

// citable collects results of one run.
type citable map[string][]string

func (c citable) add(task, handle string) { c[task] = append(c[task], handle) }

// evidenceFrom gives, by tool, the evidence argument as far as some results of a run can fill it. Between
// the results of a task's several slots, it leaves the choice to the model.
func (l toolList) evidenceFrom(topology string, results citable) map[string]handles {
	byTool := map[string]handles{}
	for _, t := range l.actions {
		demand := t.action.GetEvidence()
		if demand.GetTopology() != topology {
			continue
		}
		cited := handles{}
		for _, slot := range demand.GetSlots() {
			if found := results[slot.GetName()]; len(found) == 1 {
				cited[slot.GetName()] = found[0]
			}
		}
		if len(cited) > 0 {
			byTool[t.name] = cited
		}
	}
	return byTool
}
