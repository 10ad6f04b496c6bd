package query

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/topology"
)

// Menu is what the active bundle and the grants let one caller do.
type Menu struct {
	// Offers and Parts are by name.
	Offers []Offer
	Parts  []Part
	// Version is the same for equal menus, whoever asked.
	Version string
}

// Offer is an action and the caller's rights over it.
type Offer struct {
	Action *action.Action
	Rights []authority.Right
	// Evidence is nil unless the action demands some.
	Evidence *topology.Evidence
}

// Part is what a topology lets the caller do.
type Part struct {
	Topology string
	MayOpen  bool
	Tasks    []*topology.Node
	Routes   []string
}

// Menu lists the actions that the caller holds some right over, and the topologies that it takes part in.
// With allowStale it goes by the replica's copy of authority as that stands.
func (q *Intents) Menu(ctx context.Context, caller authority.Actor, allowStale bool) (Menu, error) {
	if !allowStale {
		if err := q.authority.Sync(ctx); err != nil {
			return Menu{}, err
		}
	}
	who, err := q.authority.Caller(caller)
	if err != nil {
		return Menu{}, err
	}
	bundle := q.authority.Bundle()
	names := slices.Sorted(maps.Keys(bundle.Actions))
	rights := who.RightsOver(names)
	var menu Menu
	hash := sha256.New()
	// With teams it rests on the root's files and on the folders that it draws from, so no other team's apply changes it.
	fmt.Fprintln(hash, cmp.Or(bundle.Parts[""], bundle.Digest))
	addFolder := func(name string) {
		if team := bundle.TeamOf(name); team != "" {
			fmt.Fprintln(hash, bundle.Parts[team])
		}
	}
	for _, name := range names {
		if len(rights[name]) > 0 {
			menu.Offers = append(menu.Offers, Offer{Action: bundle.Actions[name], Rights: rights[name], Evidence: bundle.Evidence[name]})
			fmt.Fprintln(hash, name, rights[name])
			addFolder(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bundle.Topologies)) {
		if t := bundle.Topologies[name]; t.TakesPart(who.ID) {
			menu.Parts = append(menu.Parts, partIn(t.Plan, who.ID))
		}
	}
	for _, part := range menu.Parts {
		fmt.Fprintln(hash, "part", part.Topology, part.MayOpen, part.Routes)
		addFolder(part.Topology)
		for _, task := range part.Tasks {
			fmt.Fprintln(hash, task.Name)
		}
	}
	menu.Version = hex.EncodeToString(hash.Sum(nil)[:16])
	return menu, nil
}

func partIn(plan *topology.Plan, principal string) Part {
	part := Part{Topology: plan.Name, MayOpen: slices.Contains(plan.OpenedBy, principal)}
	for _, task := range plan.Nodes {
		if task.OwnedBy(principal) {
			part.Tasks = append(part.Tasks, task)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Routes)) {
		if slices.Contains(plan.Routes[name].By, principal) {
			part.Routes = append(part.Routes, name)
		}
	}
	return part
}
