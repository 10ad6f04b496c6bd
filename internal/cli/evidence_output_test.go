package cli

import (
	"fmt"
	"strings"
	"testing"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestGapsAndDormantSlotsAreShown(t *testing.T) {
	in := &remitv1.Intent{Evidence: []*remitv1.Evidence{
		{Slot: "amount", Author: "calculator", Gaps: []*remitv1.Reason{{Message: "trip was missing (failed)"}}},
		{Slot: "fraud", Dormant: true},
	}}
	shown := fmt.Sprint(evidenceRows(in.GetEvidence()), incompleteMark(in))
	for _, want := range []string{"INCOMPLETE: trip was missing (failed)", "fraud: not required", "(on incomplete evidence)"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is not in %s", want, shown)
		}
	}
}
