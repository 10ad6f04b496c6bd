package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// batchTool lists the evidence of members only for a caller that may have to cite some.
func batchTool(withEvidence bool) *sdk.Tool {
	evidence := ""
	if withEvidence {
		evidence = memberEvidenceSchema
	}
	return &sdk.Tool{
		Name: "remit_batch",
		Description: "Do several calls of your other tools as one job, which people approve once. It is stored whole or not at all. " +
			"Use order sequence for steps that depend on each other, and on_failure undo to have the earlier steps undone if one fails. " +
			"A step cannot use an earlier step's result. Sending the same arguments again never acts twice.",
		Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
		InputSchema: json.RawMessage(`{"type": "object", "required": ["members"], "additionalProperties": false, "properties": {
		"members": {"type": "array", "minItems": 1, "items": {"type": "object", "required": ["action", "params"], "additionalProperties": false, "properties": {
			"action": {"type": "string", "description": "The name of one of your tools, or of its action."},
			"params": {"type": "object", "description": "The arguments of that tool, without an idempotency key, purpose or note."},` + evidence + `
			"purpose": {"type": "string", "description": "Optional. The default is that of the batch."}
		}}},
		"order": {"type": "string", "enum": ["parallel", "sequence"], "description": "The default is parallel. In a sequence, each member starts only after the one before has succeeded."},
		"on_failure": {"type": "string", "enum": ["stop", "undo"], "description": "For a sequence. The default is stop, which leaves the earlier steps standing."},
		"idempotency_key": {"type": "string", "description": "Optional. Names this job, such as order/1042. The same key never acts twice. Keep it when you retry."},
		"purpose": {"type": "string", "description": "Optional. Why, in the one word that your operator gave you for it."},
		"note": {"type": "string", "description": "Optional. What a person who must approve this should know."}
	}}`),
	}
}

var cancelBatchTool = &sdk.Tool{
	Name: "remit_cancel_batch",
	Description: "Let no further member of a batch start. What has been sent runs to its end. " +
		"A sequence with on_failure undo then undoes what it has done; in any other batch, that stands.",
	Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	InputSchema: json.RawMessage(`{"type": "object", "required": ["batch_id"], "additionalProperties": false, "properties": {
		"batch_id": {"type": "string"},
		"note": {"type": "string", "description": "Optional. Why, for the record."}
	}}`),
}

type batchArguments struct {
	Members   []memberArguments `json:"members"`
	Order     string            `json:"order"`
	OnFailure string            `json:"on_failure"`
	Key       string            `json:"idempotency_key"`
	Purpose   string            `json:"purpose"`
	Note      string            `json:"note"`
}

type memberArguments struct {
	Action   string          `json:"action"`
	Params   json.RawMessage `json:"params"`
	Purpose  string          `json:"purpose"`
	Evidence *structpb.Value `json:"evidence"`
}

var (
	orders = map[string]remitv1.Order{
		"": remitv1.Order_ORDER_PARALLEL, "parallel": remitv1.Order_ORDER_PARALLEL, "sequence": remitv1.Order_ORDER_SEQUENCE,
	}
	onFailures = map[string]remitv1.OnFailure{
		"": remitv1.OnFailure_ON_FAILURE_STOP, "stop": remitv1.OnFailure_ON_FAILURE_STOP, "undo": remitv1.OnFailure_ON_FAILURE_UNDO,
	}
)

// runBatch answers a call of batchTool.
func (c call) runBatch(ctx context.Context) report {
	request, err := c.readBatch()
	if err != nil {
		return notStarted(err)
	}
	if request.GetIdempotencyKey() == "" {
		request.IdempotencyKey = contentKey(request)
	}
	submitted, err := c.submitBatch(ctx, request)
	switch {
	case err == nil:
	case client.AsCallError(err).Refused():
		refused := *client.AsCallError(err)
		refused.Message = strings.ReplaceAll(refused.Message, "proposals", "members") // as this tool calls them
		return notStarted(&refused)
	default:
		return inDoubt(err, keyArgument, request.GetIdempotencyKey())
	}
	r := c.reportOnBatch(ctx, submitted.GetBatch())
	// Last month's DONE must not pass for this month's.
	if submitted.GetRepeated() {
		return r.joined(keyArgument)
	}
	return r
}

func (c call) readBatch() (*remitv1.ProposeBatchRequest, error) {
	// Decoding alone would keep the last of two arguments with one name.
	if _, err := readArguments(c.request.Params.Arguments); err != nil {
		return nil, err
	}
	args, err := readOwn[batchArguments](c.request.Params.Arguments)
	if err != nil {
		return nil, fmt.Errorf("give members, each with action and params, as the tool's schema shows: %w", err)
	}
	request := &remitv1.ProposeBatchRequest{IdempotencyKey: args.Key, Note: args.Note, Order: orders[args.Order], OnFailure: onFailures[args.OnFailure]}
	if request.GetOrder() == remitv1.Order_ORDER_UNSPECIFIED || request.GetOnFailure() == remitv1.OnFailure_ON_FAILURE_UNSPECIFIED {
		return nil, errors.New("order must be parallel or sequence, and on_failure must be stop or undo")
	}
	if args.OnFailure == "undo" && args.Order != "sequence" {
		return nil, errors.New("on_failure undo needs order sequence")
	}
	for i, member := range args.Members {
		p, err := c.tools.readMember(member)
		if err != nil {
			return nil, fmt.Errorf("members[%d]: %w", i, err)
		}
		p.Purpose = cmp.Or(member.Purpose, args.Purpose)
		request.Proposals = append(request.Proposals, p)
	}
	return request, nil
}

func (l toolList) readMember(member memberArguments) (*remitv1.Proposal, error) {
	t, found := l.byAction(member.Action)
	if !found {
		t, found = l.byName(member.Action)
	}
	if !found {
		return nil, fmt.Errorf("you have no action %.128q", member.Action)
	}
	params, err := readArguments(member.Params)
	if err != nil {
		return nil, err
	}
	evidence, err := readEvidence(evidenceArgument, member.Evidence)
	if err != nil {
		return nil, err
	}
	return &remitv1.Proposal{Action: t.action.GetName(), Params: params, Evidence: evidence}, t.restoreNames(params)
}

// contentKey is the key of a batch that was given none. It holds no time, so a repeat finds the batch
// however late it comes. It leaves out the note, which a model words anew each time.
func contentKey(request *remitv1.ProposeBatchRequest) string {
	hash := sha256.New()
	fmt.Fprintln(hash, int(request.GetOrder()), int(request.GetOnFailure()))
	for _, p := range request.GetProposals() {
		params, _ := json.Marshal(p.GetParams().AsMap()) // it was read from JSON
		fmt.Fprintf(hash, "%q %q %s%s\n", p.GetAction(), p.GetPurpose(), params, citation(p))
	}
	return fmt.Sprintf("mcp/%x", hash.Sum(nil)[:16])
}

type submittedBatch interface {
	GetBatch() *remitv1.Batch
	GetRepeated() bool
}

// submitBatch only proposes a batch of which the caller may not execute every member.
func (c call) submitBatch(ctx context.Context, request *remitv1.ProposeBatchRequest) (submittedBatch, error) {
	for _, p := range request.GetProposals() {
		if t, _ := c.tools.byAction(p.GetAction()); !t.mayExecute() {
			return c.intents.ProposeBatch(ctx, request)
		}
	}
	return c.intents.ExecuteBatch(ctx, &remitv1.ExecuteBatchRequest{
		IdempotencyKey: request.GetIdempotencyKey(),
		Note:           request.GetNote(),
		Proposals:      request.GetProposals(),
		Order:          request.GetOrder(),
		OnFailure:      request.GetOnFailure(),
		Wait:           c.timeLeft(),
	})
}

func (c call) timeLeft() *durationpb.Duration {
	return durationpb.New(max(time.Until(c.answerBy), time.Millisecond))
}

// followBatch answers a call of waitTool that names a batch.
func (c call) followBatch(ctx context.Context, id string) report {
	// Remit answers at once for a batch that waits for a person, so that one is read again after a pause.
	const pause = 500 * time.Millisecond
	for {
		resp, err := c.intents.GetBatch(ctx, &remitv1.GetBatchRequest{BatchId: id, Wait: c.timeLeft()})
		if err != nil {
			return failed("The batch could not be read, which says nothing about its outcome. Do not repeat the call that made it.", err)
		}
		if client.BatchFinal(resp.GetBatch()) || time.Until(c.answerBy) < pause {
			return c.reportOnBatch(ctx, resp.GetBatch())
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

type cancelArguments struct {
	BatchID string `json:"batch_id"`
	Note    string `json:"note"`
}

// cancelBatch answers a call of cancelBatchTool.
func (c call) cancelBatch(ctx context.Context) report {
	const notCancelled = "This call cancelled nothing. The reasons say why. To learn where the batch is, call remit_wait with its id as the intent_id."
	args, err := readOwn[cancelArguments](c.request.Params.Arguments)
	if err != nil || args.BatchID == "" {
		return failed(notCancelled, errors.New("give batch_id, and perhaps note, each as a string"))
	}
	resp, err := c.intents.CancelBatch(ctx, &remitv1.CancelBatchRequest{BatchId: args.BatchID, Note: args.Note})
	switch {
	case err == nil:
	case client.AsCallError(err).Refused():
		return failed(notCancelled, err)
	default:
		return failed("It is not known whether the batch was cancelled. Send the same arguments again.", err)
	}
	r := c.reportOnBatch(ctx, resp.GetBatch())
	r.Next = "The cancellation is recorded, and no further member starts. About the batch: " + r.Next
	r.isError = false // this call did what it was asked
	return r
}
