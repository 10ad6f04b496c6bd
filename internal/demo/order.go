package demo

import (
	"context"
	_ "embed" // the shop
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/receipts"
)

//go:embed shop.yaml
var shop []byte

// withShop adds the actions of undoneOrder to a bundle.
func withShop(files bundle.Files) bundle.Files {
	files["shop.yaml"] = shop
	files["shop.rego"] = []byte("package shop\n\nallow := true\n")
	return files
}

func undoneOrder(ctx context.Context, s *stage) error {
	const order = "7"
	const cents = 4_200
	checkout := s.as["checkout"]
	s.bank.FailStep("charge", bank.LoseReply)
	batch, err := checkout.ExecuteBatch(ctx, client.BatchProposal{Key: "order/" + order, Sequence: true, Undo: true, Members: []client.Proposal{
		{Action: "shop.reserve", Params: Fields{"order": order}},
		{Action: "shop.charge", Params: Fields{"order": order, "cents": cents}},
		{Action: "shop.ship", Params: Fields{"order": order, "to": bank.Nowhere}},
	}})
	if !errors.Is(err, client.ErrUndone) {
		return unexpected("the order to be undone", err)
	}
	charge := batch.GetMembers()[1]
	shipment := batch.GetMembers()[2]
	story, err := storyOf(ctx, checkout, charge.GetId())
	if err != nil {
		return err
	}
	if find(story, receipts.KindEffect, "unknown") < 0 {
		return errors.New("the charge's receipts show no unknown outcome")
	}
	booked := s.bank.History(order)
	if want := []string{"reserve", "charge", "refund", "release"}; !slices.Equal(booked, want) {
		return fmt.Errorf("the shop's books disagree: they show %v and not %v", booked, want)
	}
	s.say("Charging %s: %s. Shipping: %s. The batch: UNDONE.", euros(cents), path(story), state(shipment))
	s.say("Shop: %s.", strings.Join(booked, ", "))
	return nil
}
