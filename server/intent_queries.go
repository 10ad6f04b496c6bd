package server

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/refusal"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/toolform"
)

func (s intentService) Preview(ctx context.Context, req *remitv1.PreviewRequest) (*remitv1.PreviewResponse, error) {
	proposal, err := readProposal(req.GetProposal())
	if err != nil {
		return nil, err
	}
	explained, err := s.replica.Kernel.Preview(ctx, caller(ctx), proposal)
	if err == nil {
		err = s.replica.Undos.Mark(ctx, &explained.Intent)
	}
	in, err := s.answer(explained.Intent, err)
	if err != nil {
		return nil, err
	}
	in.Id = ""
	in.Digest = ""
	in.Url = ""
	resp := &remitv1.PreviewResponse{Intent: in, Grants: each(explained.Fits, func(f authority.Fit) *remitv1.GrantMatch {
		return &remitv1.GrantMatch{Grant: f.Grant, Right: string(f.Right), Gaps: each(f.Gaps, reasonProto)}
	})}
	if v := explained.Verdict; v != nil {
		resp.Policy = &remitv1.PolicyResult{Allow: v.Allow, Deny: v.Deny, Approvals: each(v.Approvals, requirementProto)}
	}
	return resp, nil
}

func (s intentService) GetIntent(ctx context.Context, req *remitv1.GetIntentRequest) (*remitv1.GetIntentResponse, error) {
	in, err := s.findIntent(ctx, req)
	if err == nil {
		err = s.replica.Undos.Mark(ctx, &in)
	}
	if err != nil {
		return nil, err
	}
	first, err := s.addReply(ctx, &in)
	if err != nil {
		return nil, err
	}
	out, err := s.replyProto(in, req.GetToolResult())
	return &remitv1.GetIntentResponse{Intent: out, FirstReply: first}, err
}

func (s intentService) findIntent(ctx context.Context, req *remitv1.GetIntentRequest) (intent.Intent, error) {
	switch {
	case req.GetIdempotencyKey() == "":
		return s.replica.Intents.Get(ctx, caller(ctx), req.GetIntentId())
	case req.GetIntentId() != "":
		return intent.Intent{}, refusal.InvalidField("idempotency_key", "it takes the place of intent_id; give only one")
	}
	return s.replica.Intents.GetByKey(ctx, caller(ctx), req.GetIdempotencyKey())
}

func (s *Server) intentProtos(ctx context.Context, list []intent.Intent) (out []*remitv1.Intent, err error) {
	if err := s.replica.Undos.MarkAll(ctx, list); err != nil {
		return nil, err
	}
	out = make([]*remitv1.Intent, len(list))
	for i, in := range list {
		out[i], err = s.intentProto(in)
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (s intentService) WatchIntents(req *remitv1.WatchIntentsRequest, stream remitv1.IntentService_WatchIntentsServer) error {
	states, err := readStates(req.GetStates())
	if err != nil {
		return err
	}
	ctx := stream.Context()
	began := time.Now()
	return s.replica.Intents.Watch(ctx, caller(ctx), req.GetIntentIds(), func(in intent.Intent) error {
		if states != nil && !slices.Contains(states, in.State) {
			return nil
		}
		if req.GetLeaveReply() {
			in.Reply = nil
		} else if len(req.GetIntentIds()) > 0 { // whoever follows everything must not use a reply up
			if _, err := s.addReply(ctx, &in); err != nil {
				return err
			}
		}
		s.markUndone(ctx, &in, began)
		out, err := s.replyProto(in, false)
		if err != nil {
			return err
		}
		if in.Reply != nil {
			return s.sendCounted(stream, &remitv1.WatchIntentsResponse{Intent: out})
		}
		return stream.Send(&remitv1.WatchIntentsResponse{Intent: out})
	})
}

const (
	maxKnownVersions = 16
	// ownTaskBytes is about what one task takes in an answer.
	ownTaskBytes = 64
)

func (s intentService) ListActions(ctx context.Context, req *remitv1.ListActionsRequest) (*remitv1.ListActionsResponse, error) {
	if len(req.GetKnownVersions()) > maxKnownVersions {
		return nil, refusal.InvalidField("known_versions", "it may name at most %d", maxKnownVersions)
	}
	menu, err := s.replica.Intents.Menu(ctx, caller(ctx), req.GetAllowStale())
	if err != nil {
		return nil, err
	}
	if slices.Contains(req.GetKnownVersions(), menu.Version) {
		return &remitv1.ListActionsResponse{Version: menu.Version}, nil
	}
	size := 0
	for _, o := range menu.Offers {
		size += len(o.Action.Schema)
	}
	if req.GetAsTools() {
		size *= 4 // a tool's schema is read afresh, and can hold the params' twice
	}
	for _, part := range menu.Parts {
		size += ownTaskBytes * len(part.Tasks)
	}
	if err := memory.TabOf(ctx).Keep(3 * size); err != nil {
		return nil, err
	}
	actions := each(menu.Offers, func(o query.Offer) *remitv1.Action {
		return &remitv1.Action{
			Name: o.Action.Name, Description: o.Action.Description, Params: flattened(o.Action.Schema, schemaProto),
			Rights: rightsProto(o.Rights), ReadOnly: o.Action.Rules.ReadOnly,
			Passthrough: o.Action.Rules.Passthrough, JoinsOnlyOpen: o.Action.Rules.JoinsOnlyOpen, Undo: o.Action.Undo,
			Evidence: demandProto(o.Evidence), Team: o.Action.Team,
		}
	})
	if req.GetAsTools() {
		err = addTools(actions, menu.Offers)
	}
	return &remitv1.ListActionsResponse{Version: menu.Version, Actions: actions, Parts: each(menu.Parts, partProto)}, err
}

// addTools reads each schema from its offer, because a flattened one shows no fields until it has been sent.
func addTools(actions []*remitv1.Action, offers []query.Offer) error {
	names := toolform.Names(actions, toolform.Claims{})
	for i, action := range actions {
		schema := schemaProto(offers[i].Action.Schema).AsMap()
		renamed := toolform.Portable(schema)
		portable, err := structpb.NewStruct(schema)
		if err != nil {
			return err
		}
		action.Tool = &remitv1.ToolForm{Name: names[action.GetName()], Schema: portable, Renamed: renamed}
	}
	return nil
}

// schemaProto rounds a huge bound, which no param can come near. As a string it would spoil the schema.
func schemaProto(schema json.RawMessage) *structpb.Struct {
	out := &structpb.Struct{}
	if out.UnmarshalJSON(schema) != nil { // a number beyond any double
		return valueTree(schema).GetStructValue()
	}
	return out
}
