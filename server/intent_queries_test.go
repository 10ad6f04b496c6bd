package server_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestAnIntentIsFoundByItsProposersKeyAlone(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	paid := bed.As("payer").Execute(tb.Payment("1", 100))
	found, err := bed.As("payer").Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IdempotencyKey: "1"})
	if err != nil || found.GetIntent().GetId() != paid.GetId() {
		t.Fatalf("found %v, %v", found, err)
	}
	for caller, key := range map[string]string{"payer": "2", "auditor": "1"} {
		_, err := bed.As(caller).Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IdempotencyKey: key})
		tb.Refused(t, err, codes.NotFound, "INTENT_NOT_FOUND")
	}
	_, err = bed.As("payer").Intents.GetIntent(t.Context(), &remitv1.GetIntentRequest{IntentId: paid.GetId(), IdempotencyKey: "1"})
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
}

func TestAnActionWithALongSchemaHasAToolForm(t *testing.T) {
	t.Parallel()
	odd := "        $filter: {type: array, description: " + strings.Repeat("long", 200) + "}\n"
	bed := tb.New(t, tb.Options{}, tb.Replace("        to: {type: string}\n", "        to: {type: string}\n"+odd))
	listed, err := bed.As("payer").Intents.ListActions(t.Context(), &remitv1.ListActionsRequest{AsTools: true})
	if err != nil {
		t.Fatal(err)
	}
	tool := listed.GetActions()[0].GetTool()
	properties := tool.GetSchema().GetFields()["properties"].GetStructValue().GetFields()
	if tool.GetName() != "payment_send" || len(properties) != 5 || len(tool.GetRenamed()) != 1 || properties["$filter"] != nil {
		t.Errorf("the tool is %v", tool)
	}
}
