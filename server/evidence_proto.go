package server

import (
	"maps"
	"slices"

	"github.com/remit/remit/internal/pin"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// evidenceProto lists what an intent cites, and then the slots that it did not have to fill.
func evidenceProto(content pin.Content) []*remitv1.Evidence {
	var list []*remitv1.Evidence
	for _, slot := range slices.Sorted(maps.Keys(content.Evidence)) {
		if slices.Contains(content.Dormant, slot) {
			continue // it was given with an empty handle
		}
		c := content.Evidence[slot]
		list = append(list, &remitv1.Evidence{
			Slot: slot, Handle: c.Handle, Author: c.Author, Time: timeProto(c.At), Oldest: timeProto(c.Oldest),
			Summary: structProto(c.Summary), Digest: c.Digest, Gaps: each(c.Gaps, reasonProto),
		})
	}
	for _, slot := range content.Dormant {
		list = append(list, &remitv1.Evidence{Slot: slot, Dormant: true})
	}
	return list
}
