package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/topology"
)

// exhibit takes the scenario's word that a run produced these artefacts just now, and that the tasks
// which it leaves out stayed dormant.
func (w *world) exhibit(ctx context.Context, h *held, artefacts map[string]any, incomplete []string) (err error) {
	demand := cmp.Or(w.bundle.Evidence[h.action.Name], &topology.Evidence{})
	given := slices.Sorted(maps.Keys(artefacts))
	if err := checkSlots(h.action.Name, demand, given, incomplete); err != nil {
		return err
	}
	exhibits := map[string]action.Exhibit{}
	for _, slot := range given {
		artefact, err := json.Marshal(artefacts[slot])
		if err != nil {
			return err
		}
		if agrees, condition, err := h.instance.Agrees(ctx, slot, artefact); !agrees {
			return cmp.Or(err, fmt.Errorf("the evidence for %s does not meet %s, so the server would not accept it", slot, condition))
		}
		exhibit := action.Exhibit{Artefact: artefact}
		if slices.Contains(demand.MayBeIncomplete, slot) {
			exhibit.Incomplete = new(slices.Contains(incomplete, slot))
		}
		exhibits[slot] = exhibit
	}
	h.evidence, err = json.Marshal(exhibits)
	return err
}

func checkSlots(name string, demand *topology.Evidence, given, incomplete []string) error {
	dormant := func(slot string) bool { return slices.Contains(demand.IfWoken, slot) && !slices.Contains(given, slot) }
	if wanted := slices.DeleteFunc(slices.Clone(demand.Slots), dormant); !slices.Equal(wanted, given) {
		return fmt.Errorf("%s demands evidence for %q; give exactly those as evidence: {SLOT: ARTEFACT}", name, wanted)
	}
	for _, slot := range incomplete {
		if !slices.Contains(given, slot) {
			return fmt.Errorf("%q is incomplete, but the step gives no such evidence", slot)
		}
		if !slices.Contains(demand.MayBeIncomplete, slot) {
			return fmt.Errorf("the slot %s does not have incomplete: allow, so the server would not accept that evidence", slot)
		}
	}
	return nil
}
