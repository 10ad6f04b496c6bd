package server_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// access says how one RPC answers callers who should get nothing from it.
type access struct {
	// request is about the payer's intent, grant or token. INTENT, DIGEST and TOKEN are filled in.
	request string
	// stranger is the answer to a principal with no grant. If it is OK, it must give nothing away.
	stranger codes.Code
	// wrongRight holds other rights than the one needed, and gets the answer wrong.
	wrongRight string
	wrong      codes.Code
	// otherTeam is the answer to someone with every right over another team, and none over this one.
	otherTeam codes.Code
}

const (
	aboutIntent = `{"intent_id": "INTENT"}`
	aboutBatch  = `{"batch_id": "BATCH"}`
	aMember     = `{"action": "payment.send", "params": {"invoice": "b", "from": "ops", "to": "other", "cents": 1}}`
	aBatch      = `{"idempotency_key": "b", "proposals": [` + aMember + `]}`
	aPasskey    = `{"site": "localhost", "credential_id": "AQ==", "public_key": "MCowBQYDK2VwAyEAWGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY="}`
	aProposal   = `{"proposal": {"action": "payment.send", "idempotency_key": "a", "params": {"invoice": "a", "from": "ops", "to": "other", "cents": 1}}}`
)

var accessTable = map[string]access{
	"IntentService/Propose":       {aProposal, codes.OK, "operator", codes.OK, codes.InvalidArgument},
	"IntentService/Preview":       {aProposal, codes.OK, "operator", codes.OK, codes.InvalidArgument},
	"IntentService/Execute":       {aboutIntent, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/StreamExecute": {`{"execute": ` + aboutIntent + `}`, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/Approve":       {`{"intent_id": "INTENT", "digest": "DIGEST"}`, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/Reject":        {aboutIntent, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/Cancel":        {aboutIntent, codes.NotFound, "approver-a", codes.PermissionDenied, codes.NotFound},
	"IntentService/Resolve":       {`{"intent_id": "INTENT", "outcome": "OUTCOME_APPLIED"}`, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/Compensate":    {aboutIntent, codes.NotFound, "approver-a", codes.PermissionDenied, codes.NotFound},
	"IntentService/GetIntent":     {aboutIntent, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"IntentService/ListIntents":   {`{}`, codes.OK, "operator", codes.OK, codes.OK},
	"IntentService/WatchIntents":  {`{"intent_ids": ["INTENT"]}`, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"IntentService/ProposeBatch":  {aBatch, codes.OK, "operator", codes.OK, codes.InvalidArgument},
	"IntentService/PreviewBatch":  {`{"proposals": [` + aMember + `]}`, codes.OK, "operator", codes.OK, codes.InvalidArgument},
	"IntentService/ExecuteBatch":  {aboutBatch, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/ApproveBatch":  {`{"batch_id": "BATCH", "digest": "WHOLE"}`, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/RejectBatch":   {aboutBatch, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/CancelBatch":   {aboutBatch, codes.NotFound, "approver-a", codes.PermissionDenied, codes.NotFound},
	"IntentService/ResumeBatch":   {`{"batch_id": "BATCH", "resumption": "RESUMPTION_STOP"}`, codes.NotFound, "auditor", codes.PermissionDenied, codes.NotFound},
	"IntentService/GetBatch":      {aboutBatch, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"ReviewService/ReviewBatch":   {aboutBatch, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"IntentService/ListActions":   {`{}`, codes.OK, "operator", codes.OK, codes.OK},

	"AuthorityService/ApplyBundle": {`{"files": {"remit.yaml": "e30="}}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/GetBundle":   {`{}`, codes.PermissionDenied, "approver-a", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/ListBundles": {`{}`, codes.PermissionDenied, "approver-a", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/PlanBundle":  {`{"files": {"remit.yaml": "e30="}}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/StartShadow": {`{"files": {"remit.yaml": "e30="}}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/StopShadow":  {`{}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/GetShadow":   {`{}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/ListGrants":  {`{"principal": "payer"}`, codes.OK, "approver-a", codes.OK, codes.OK},
	"AuthorityService/Delegate":    {`{"parent": "pay-invoices", "new_principal": "x"}`, codes.PermissionDenied, "payer", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/RevokeGrant": {`{"grant": "pay-invoices"}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/Freeze":      {`{}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/Thaw":        {`{}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/GetBudgets":  {`{"grant": "pay-invoices"}`, codes.NotFound, "asker", codes.NotFound, codes.NotFound},
	"AuthorityService/CreateToken": {`{"principal": "payer"}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/RevokeToken": {`{"token_id": "TOKEN"}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/ListTokens":  {`{"principal": "payer"}`, codes.OK, "auditor", codes.OK, codes.OK},

	"AuthorityService/DiffBundles":       {`{}`, codes.PermissionDenied, "approver-a", codes.PermissionDenied, codes.PermissionDenied},
	"AuthorityService/ListFreezes":       {`{}`, codes.OK, "approver-a", codes.OK, codes.OK},
	"AuthorityService/ListFreezeHistory": {`{}`, codes.OK, "approver-a", codes.OK, codes.OK},

	"ExchangeService/OpenRun":       {`{"topology": "team", "subject": "s", "idempotency_key": "k"}`, codes.PermissionDenied, "operator", codes.PermissionDenied, codes.PermissionDenied},
	"ExchangeService/Send":          {`{"run": "RUN", "task": "reply", "items": [{"summary": {"text": "x"}}]}`, codes.PermissionDenied, "asker", codes.PermissionDenied, codes.PermissionDenied},
	"ExchangeService/Gather":        {`{"run": "RUN", "task": "reply"}`, codes.PermissionDenied, "asker", codes.PermissionDenied, codes.PermissionDenied},
	"ExchangeService/Receive":       {`{"run": "RUN"}`, codes.NotFound, "auditor", codes.NotFound, codes.NotFound},
	"ExchangeService/GetArtefact":   {`{"handle": "HANDLE"}`, codes.NotFound, "auditor", codes.NotFound, codes.NotFound},
	"ExchangeService/ActivateRoute": {`{"run": "RUN", "route": "doubt"}`, codes.PermissionDenied, "asker", codes.PermissionDenied, codes.PermissionDenied},
	"ExchangeService/GetRun":        {`{"run": "RUN"}`, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"ExchangeService/CancelRun":     {`{"run": "RUN"}`, codes.NotFound, "replier", codes.PermissionDenied, codes.NotFound},
	"ExchangeService/ClaimTask":     {`{"topology": "team", "task": "reply"}`, codes.PermissionDenied, "asker", codes.PermissionDenied, codes.PermissionDenied},
	"ExchangeService/ExtendLease":   {`{"lease": "LEASE"}`, codes.FailedPrecondition, "operator", codes.FailedPrecondition, codes.FailedPrecondition},
	"ExchangeService/ListTasks":     {`{}`, codes.OK, "auditor", codes.OK, codes.OK},

	"ReviewService/ListInbox":     {`{}`, codes.OK, "auditor", codes.OK, codes.OK},
	"ReviewService/CountQueues":   {`{}`, codes.OK, "auditor", codes.OK, codes.OK},
	"ReviewService/FilterVisible": {`{}`, codes.OK, "auditor", codes.OK, codes.OK},
	"ReviewService/ReviewIntent":  {aboutIntent, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"ReviewService/CountOutcomes": {`{"since": "2020-01-01T00:00:00Z", "step": "3600s", "periods": 1}`, codes.PermissionDenied, "approver-a", codes.PermissionDenied, codes.OK},
	"ReviewService/ListRuns":      {`{}`, codes.OK, "operator", codes.OK, codes.OK},
	"ReviewService/DrawRun":       {`{"run": "RUN"}`, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"ReviewService/ReviewRun":     {`{"run": "RUN"}`, codes.NotFound, "payer", codes.NotFound, codes.NotFound},
	"ReviewService/ReviewTask":    {`{"run": "RUN", "task": "reply"}`, codes.NotFound, "asker", codes.PermissionDenied, codes.NotFound},

	"IdentityService/ListIssuers": {`{}`, codes.OK, "operator", codes.OK, codes.OK},
	"IdentityService/GetCaller":   {`{}`, codes.OK, "operator", codes.OK, codes.OK},

	"IdentityService/EnrolPasskey":   {aPasskey, codes.PermissionDenied, "payer", codes.PermissionDenied, codes.PermissionDenied},
	"IdentityService/ConfirmPasskey": {`{"fingerprint": "pk_a"}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"IdentityService/RevokePasskey":  {`{"fingerprint": "pk_a"}`, codes.NotFound, "auditor", codes.NotFound, codes.NotFound},
	"IdentityService/ListPasskeys":   {`{}`, codes.OK, "approver-a", codes.OK, codes.OK},

	"AuditService/Reconcile":     {`{}`, codes.PermissionDenied, "approver-a", codes.PermissionDenied, codes.FailedPrecondition},
	"AuditService/ListBreaks":    {`{}`, codes.OK, "payer", codes.OK, codes.OK},
	"AuditService/CloseBreak":    {`{"break_id": 1, "note": "x"}`, codes.NotFound, "payer", codes.NotFound, codes.NotFound},
	"AuditService/FinishRestore": {`{}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuditService/Erase":         {aboutIntent, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
	"AuditService/ListReceipts":  {aboutIntent, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"AuditService/WatchReceipts": {`{"from_position": 0}`, codes.PermissionDenied, "operator", codes.PermissionDenied, codes.OK},
	"AuditService/GetCheckpoint": {`{}`, codes.OK, "operator", codes.OK, codes.OK},
	"AuditService/GetProof":      {`{"size": 2, "position": 0}`, codes.OK, "operator", codes.OK, codes.OK},
	"AuditService/Export":        {aboutIntent, codes.NotFound, "operator", codes.NotFound, codes.NotFound},
	"AuditService/Acknowledge":   {`{"findings": ["1"], "note": "x"}`, codes.PermissionDenied, "auditor", codes.PermissionDenied, codes.PermissionDenied},
}

// served asks the server itself for its methods, as grpcurl does.
func served(t *testing.T, r *tb.Replica) (methods []protoreflect.MethodDescriptor) {
	stream := must(grpc_reflection_v1.NewServerReflectionClient(r.Conn).ServerReflectionInfo(t.Context()))
	if err := stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}); err != nil {
		t.Fatal(err)
	}
	for _, service := range must(stream.Recv()).GetListServicesResponse().GetService() {
		if strings.HasPrefix(service.GetName(), "remit.") {
			list := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))).(protoreflect.ServiceDescriptor).Methods()
			for i := range list.Len() {
				methods = append(methods, list.Get(i))
			}
		}
	}
	return methods
}

func fullName(m protoreflect.MethodDescriptor) string {
	return "/" + string(m.Parent().FullName()) + "/" + string(m.Name())
}

func overGRPC(t *testing.T, r *tb.Replica, token string, m protoreflect.MethodDescriptor, request string) (codes.Code, string) {
	in, out := dynamicpb.NewMessage(m.Input()), dynamicpb.NewMessage(m.Output())
	if err := protojson.Unmarshal([]byte(request), in); err != nil {
		t.Fatal(err)
	}
	stream := must(r.With(token).NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: m.IsStreamingServer()}, fullName(m)))
	if err := stream.SendMsg(in); err != nil && !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	_ = stream.CloseSend()
	err := stream.RecvMsg(out)
	return status.Code(err), protojson.Format(out) + status.Convert(err).Message()
}

func overJSON(t *testing.T, r *tb.Replica, token string, m protoreflect.MethodDescriptor, request string) (codes.Code, string) {
	httpStatus, body := post(t, r, token, fullName(m), request)
	if httpStatus == http.StatusOK {
		return codes.OK, body
	}
	var failure struct {
		Code  codes.Code
		Error struct{ Code codes.Code } // of a stream
	}
	if err := json.Unmarshal([]byte(body), &failure); err != nil {
		t.Fatalf("%d %s", httpStatus, body)
	}
	return max(failure.Code, failure.Error.Code), ""
}

func TestEveryRPCRefusesTheWrongCaller(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("team.yaml", smallTeam))
	run := openRun(bed, "asker", "team", "acme")
	handle := run.do("asker", "ask", `{"text": "acme"}`)
	lease := claimTask(bed.Replica, "replier", "team", "reply").GetLease()
	in, tokenID := bed.As("payer").Execute(tb.Payment("a", 60000)), payerTokenID(t, bed)
	b := bed.As("payer").ProposeBatch(tb.Payments("job", 60000))
	fill := strings.NewReplacer("BATCH", b.GetId(), "WHOLE", b.GetDigest(), "INTENT", in.GetId(), "DIGEST", in.GetDigest(), "TOKEN", tokenID, "RUN", run.id, "HANDLE", handle, "LEASE", lease)
	methods := served(t, bed.Replica)
	if len(methods) != len(accessTable) {
		t.Errorf("the server has %d methods and the table %d", len(methods), len(accessTable))
	}
	for _, m := range methods {
		name := strings.TrimPrefix(fullName(m), "/remit.v1.")
		row, ok := accessTable[name]
		if !ok {
			t.Errorf("%s is missing from the table", name)
			continue
		}
		nobody := codes.Unauthenticated
		if name == "IdentityService/ListIssuers" {
			nobody = codes.OK
		}
		for who, c := range map[string]struct {
			token string
			want  codes.Code
		}{
			"no token":      {"", nobody},
			"a wrong token": {bed.Token("payer") + "x", nobody},
			"a stranger":    {bed.Token("stranger"), row.stranger},
			"a wrong right": {bed.Token(row.wrongRight), row.wrong},
		} {
			for transport, call := range map[string]func(*testing.T, *tb.Replica, string, protoreflect.MethodDescriptor, string) (codes.Code, string){"gRPC": overGRPC, "JSON": overJSON} {
				code, body := call(t, bed.Replica, c.token, m, fill.Replace(row.request))
				if code != c.want {
					t.Errorf("%s over %s with %s: got %v, want %v", name, transport, who, code, c.want)
				}
				for _, secret := range []string{in.GetId(), tokenID, "acme", "pay-invoices", "Pay one invoice", "STATE_APPROVED"} {
					if strings.Contains(body, secret) {
						t.Errorf("%s over %s with %s gives away %q: %s", name, transport, who, secret, body)
					}
				}
			}
		}
	}
	if after := tb.Is(t, bed.As("payer").Get(in.GetId()), awaiting); !after.GetUpdatedAt().AsTime().Equal(in.GetUpdatedAt().AsTime()) {
		t.Errorf("the intent changed: %v", after)
	}
	bed.Paid(0, 0)
}

func TestProbesNeedNoToken(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	health := must(grpc_health_v1.NewHealthClient(bed.Conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: remitv1.IntentService_ServiceDesc.ServiceName}))
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("health: %v", health)
	}
	bed.Parts().Drain()
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		resp, err := http.Get("http://" + bed.HTTPAddr() + path)
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("%s while draining: %d", path, resp.StatusCode)
		}
	}
}
