package mcp_test

import (
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

func TestAKeylessRepeatJoinsAnIntentFromBeforeARename(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey)
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	waiting := payer.pay(60000, "").is(t, "AWAITING_APPROVAL", false)
	paid := payer.pay(100, "").is(t, "SUCCEEDED", false)
	bed.Install(testbed.Bundle(t, noBusinessKey, testbed.Replace("to: payer", "to: treasury"), testbed.Replace("payer: {", "treasury: {aliases: [payer], ")))
	for _, caller := range []agent{payer, connect(t, bed.HTTPAddr(), bed.Token("treasury"))} {
		if caller.pay(100, "").ID != paid.ID || caller.pay(60000, "").ID != waiting.ID {
			t.Error("a repeat made another intent")
		}
	}
	bed.Paid(1, 1)
}
