package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func charging(order, key string) *remitv1.Proposal {
	return tb.Asking("shop.charge", key, fmt.Sprintf(`{"order": %q, "cents": 4200}`, order))
}

func refunding(order, key string) *remitv1.Proposal {
	return tb.Asking("shop.refund", key, fmt.Sprintf(`{"order": %q, "cents": 4200}`, order))
}

func shipping(order, key string) *remitv1.Proposal {
	return tb.Asking("shop.ship", key, fmt.Sprintf(`{"order": %q, "to": "home"}`, order))
}

func unmet(t *testing.T, in *remitv1.Intent, says string) {
	t.Helper()
	if said := tb.Is(t, in, denied, "PREREQUISITE_UNMET").GetReasons()[0].GetMessage(); !strings.Contains(said, says) {
		t.Errorf("got %q; want %q", said, says)
	}
}

// keepingKeys takes releases from the charge's undo.
var keepingKeys = tb.Replace("params.cents}'\n      releases: true\n", "params.cents}'\n")

func TestAPrerequisiteMustHaveSucceededAndMustStillStand(t *testing.T) {
	bed, checkout := orderBed(t, keepingKeys)
	unmet(t, checkout.Execute(shipping("1", "never charged")), "no shop.charge of the same thing has succeeded")
	unmet(t, must(checkout.Intents.Preview(t.Context(), &remitv1.PreviewRequest{Proposal: shipping("1", "")})).GetIntent(), "it requires paid")

	charged, letCharge := latch(t)
	bed.Bank.FailStep("charge", bank.Hold(charged))
	charge := checkout.Start(charging("1", "charge"))
	unmet(t, checkout.Execute(shipping("1", "too early")), "is still EXECUTING")
	letCharge()
	checkout.Await(charge.GetId(), succeeded)
	unmet(t, checkout.Execute(shipping("2", "another order")), "no shop.charge")

	// What held at the proposal is checked again at the attempt.
	ready := tb.Is(t, checkout.Propose(shipping("1", "ready")), approved)
	refunded, letRefund := latch(t)
	bed.Bank.FailStep("refund", bank.Hold(refunded))
	refund := checkout.ExecuteID(must(compensating(t, checkout, charge.GetId(), "")).GetId(), 0)
	unmet(t, checkout.ExecuteID(ready.GetId(), tb.Patience), "has begun to undo")
	letRefund()
	checkout.Await(refund.GetId(), succeeded)
	unmet(t, checkout.Execute(shipping("1", "refunded")), "has been undone by intent "+refund.GetId())
	booked(t, bed, "1", "charge refund")
	bed.Verify()
}

// Of a shipment and a refund that race, the shipment goes only if its attempt commits first. The verifier
// holds each shipment to that order in the log.
func TestAShipmentAndARefundThatRaceOnTwoReplicasAreOrdered(t *testing.T) {
	bed, checkout := orderBed(t)
	other := bed.Start().As("checkout")
	const orders = 60
	together(orders, func(i int) {
		order := fmt.Sprint(i)
		refund := must(compensating(t, checkout, checkout.Execute(charging(order, "charge"+order)).GetId(), ""))
		ship := checkout.Propose(shipping(order, "ship"+order))
		together(2, func(side int) {
			[]*tb.Caller{checkout, other}[(side+i)%2].ExecuteID([]*remitv1.Intent{refund, ship}[side].GetId(), tb.Patience)
		})
	})
	bed.Verify()
}

func TestAnUndoneIntentSaysSoWhereverItIsShownOrNamed(t *testing.T) {
	bed, checkout := orderBed(t, keepingKeys)
	for order, undo := range map[string]func(charge *remitv1.Intent) *remitv1.Intent{
		"linked": func(charge *remitv1.Intent) *remitv1.Intent {
			bed.Bank.FailStep("refund", bank.Status(http.StatusForbidden))
			tb.Is(t, checkout.ExecuteID(must(compensating(t, checkout, charge.GetId(), "")).GetId(), tb.Patience), failed)
			if by := checkout.Get(charge.GetId()).GetUndoneBy(); by != "" {
				t.Errorf("a failed undo shows as %s", by)
			}
			return checkout.ExecuteID(must(compensating(t, checkout, charge.GetId(), "again")).GetId(), tb.Patience)
		},
		"direct": func(*remitv1.Intent) *remitv1.Intent { return checkout.Execute(refunding("direct", "by hand")) },
	} {
		charge := checkout.Execute(charging(order, order))
		early := tb.Is(t, checkout.Execute(charging(order, order+" early")), duplicate)
		by := tb.Is(t, undo(charge), succeeded).GetId()
		listed := must(checkout.Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{Action: "shop.charge", Resource: "order/" + order, States: []remitv1.State{succeeded}}))
		watched := must(must(checkout.Intents.WatchIntents(t.Context(), &remitv1.WatchIntentsRequest{IntentIds: []string{charge.GetId()}})).Recv())
		for where, in := range map[string]*remitv1.Intent{
			"Get": checkout.Get(charge.GetId()), "Execute": checkout.Execute(charging(order, order)), "Propose": checkout.Propose(charging(order, order)),
			"List": listed.GetIntents()[0], "Watch": watched.GetIntent(),
		} {
			if in.GetState() != succeeded || in.GetUndoneBy() != by {
				t.Errorf("%s, %s: it is %v and undone by %q", order, where, in.GetState(), in.GetUndoneBy())
			}
		}
		for _, in := range []*remitv1.Intent{checkout.Get(early.GetId()), checkout.Execute(charging(order, order+" late"))} {
			if in.GetDuplicateOfUndoneBy() != by || !strings.Contains(in.GetReasons()[0].GetMessage(), "has undone it") {
				t.Errorf("%s: a duplicate says %v", order, in.GetReasons())
			}
		}
		// An erasure takes the params from which the undo's key follows.
		must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: charge.GetId()}))
		unmet(t, checkout.Execute(shipping(order, "ship "+order)), "has been undone")
	}
	bed.Verify()
}

func TestAnUndoThatReleasesFreesBothKeysButUndoesOnlyOnce(t *testing.T) {
	bed, checkout := orderBed(t)
	var charges []*remitv1.Intent
	for _, key := range []string{"first", "second"} {
		charge := tb.Is(t, checkout.Execute(charging("1", key)), succeeded)
		if charge.GetUndoneBy() != "" {
			t.Errorf("the %s charge is taken for undone", key)
		}
		tb.Is(t, checkout.ExecuteID(must(compensating(t, checkout, charge.GetId(), "")).GetId(), tb.Patience), succeeded)
		charges = append(charges, charge)
	}
	tb.Is(t, must(compensating(t, checkout, charges[0].GetId(), "once more")), duplicate)
	unmet(t, checkout.Execute(shipping("1", "ship")), "no shop.charge")
	unmet(t, checkout.Execute(refunding("1", "a third refund")), "no shop.charge")
	booked(t, bed, "1", "charge refund charge refund")
	bed.Verify()
}

func TestABundleWithAPrerequisiteThatCouldNotBeJudgedIsRefused(t *testing.T) {
	const paid = "{action: shop.charge, once_per: params.order}"
	for says, edit := range map[string]tb.Edit{
		`did you mean "shop.charge"`:   tb.Replace(paid, "{action: shop.chrage, once_per: params.order}"),
		"could never hold":             tb.Replace(paid, "{action: shop.charge, once_per: '[params.order]'}"),
		"params.ordre is not declared": tb.Replace(paid, "{action: shop.charge, once_per: params.ordre}"),
		"this intent's own":            tb.Replace(paid, "{action: shop.charge, once_per: intent_id}"),
		"shop.forget has no once_per":  tb.Replace(paid, "{action: shop.forget, once_per: params.order}"),
		"could not tell what it had":   tb.Replace("action: shop.refund", "action: shop.forget"),
		"requires.payed is not":        tb.Replace("input.requires.paid", "input.requires.payed"),
	} {
		if _, err := bundle.Load(tb.Shop(t, unguarded, edit, tb.File("forget.yaml", forget))); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want %q", err, says)
		}
	}
}

func TestPlanKnowsPrerequisitesAndBatches(t *testing.T) {
	const requires = "    requires:                           # it has SUCCEEDED, and no undo of it has begun\n      paid: {action: shop.charge, once_per: params.order}\n"
	bed, checkout := orderBed(t, tb.Replace(requires, ""), tb.Replace("input.requires.paid.amount < 500", "input.params.to == \"x\""))
	unpaid := checkout.Execute(shipping("1", "unpaid"))
	checkout.Execute(charging("1", "too late"))
	checkout.Execute(charging("2", "paid"))
	checkout.Execute(shipping("2", "shipped"))
	checkout.Execute(refunding("2", "refunded afterwards"))
	checkout.ExecuteID(must(compensating(t, checkout, checkout.Execute(charging("3", "undone")).GetId(), "")).GetId(), tb.Patience)
	refunded := checkout.Execute(shipping("3", "refunded"))
	b := tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("4", 4200, "home")), batchDone)
	wantDifferences(t, planOf(t, bed, tb.Shop(t)).GetDifferences(),
		differs(unpaid, "blocked PREREQUISITE_UNMET"), differs(refunded, "blocked PREREQUISITE_UNMET"))

	bed.Install(tb.Shop(t))
	noBatches := tb.File("batches.rego", "package shop\ndeny contains \"no\" if {\n\tinput.batch\n\tinput.action == \"shop.reserve\"\n}")
	wantDifferences(t, planOf(t, bed, tb.Shop(t, noBatches)).GetDifferences(), differs(b.GetMembers()[0], "blocked POLICY_DENIED"))
}
