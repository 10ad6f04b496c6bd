//go:build slow

package server_test

import (
	"testing"
	"time"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestAShadowOutlastsLoad(t *testing.T) {
	bed := tb.New(t, tb.Options{})
	operator := bed.As("operator")
	candidate := tb.Bundle(t, tb.Replace(blockedRule, `deny contains "large" if { input.amount > 200; count(numbers.range(1, 60000)) > 0 }`))
	must(operator.Authority.StartShadow(t.Context(), &remitv1.StartShadowRequest{Files: candidate}))
	leave := occupy(t)
	paid := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 300)), succeeded)
	// This is longer than one round of a background job may take.
	time.Sleep(35 * time.Second)
	leave()
	wantDifferences(t, shadowOf(t, operator, 1).GetDifferences(), differs(paid, "blocked POLICY_DENIED"))
}
