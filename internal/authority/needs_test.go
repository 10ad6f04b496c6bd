package authority

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

func asking(group string, count int, reason, fallback string, after time.Duration) Requirement {
	return Requirement{Group: group, Count: count, Terms: Terms{Reason: reason, Fallback: Fallback{Group: fallback, After: after}}}
}

func TestRequirementsOnOneGroupMergeToTheStrictest(t *testing.T) {
	large, odd := asking("finance", 2, "large", "board", time.Hour), asking("finance", 1, "odd", "board", 4*time.Hour)
	for _, c := range []struct {
		asked []Requirement
		want  Requirement
	}{
		{[]Requirement{large, large}, large},
		{[]Requirement{odd, large}, asking("finance", 2, "large; odd", "board", 4*time.Hour)},
		{[]Requirement{large, asking("finance", 1, "", "legal", time.Hour)}, asking("finance", 2, "large", "", 0)},
		{[]Requirement{large, asking("finance", 3, "", "", 0), large}, asking("finance", 3, "large", "", 0)},
		{[]Requirement{asking("finance", 1, "", "", 0), large}, asking("finance", 2, "large", "", 0)},
	} {
		if got := NewNeeds(c.asked).Requirements(); !reflect.DeepEqual(got, []Requirement{c.want}) {
			t.Errorf("%v gives %v, want %v", c.asked, got, c.want)
		}
	}
}

// Whoever meets the merged needs must meet each requirement by itself, with no seat that a fallback's own fallback filled.
func TestMergedNeedsAreNeverEasierThanOneRequirement(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 1))
	groups := []string{"a", "b", "c", ""}
	met := 0
	for range 5000 {
		var asked []Requirement
		for range 1 + random.IntN(3) {
			r := asking(groups[random.IntN(3)], 1+random.IntN(2), "", groups[random.IntN(4)], 0)
			if r.Fallback.Group != "" {
				r.Fallback.After = time.Duration(1 + random.IntN(3))
			}
			asked = append(asked, r)
		}
		var people []Principal
		for i := range random.IntN(5) {
			people = append(people, Principal{ID: string(rune('p' + i)), Groups: []string{groups[random.IntN(3)], groups[random.IntN(4)]}})
		}
		waited := time.Duration(random.IntN(4))
		seats, missing := NewNeeds(asked).Seat(people, waited)
		if missing != nil {
			continue
		}
		met++
		for _, r := range asked {
			fit := 0
			for _, p := range people {
				standsIn := r.Fallback.Group != "" && waited >= r.Fallback.After && slices.Contains(p.Groups, r.Fallback.Group)
				if slices.Contains(seats[r.Group], p.ID) && (slices.Contains(p.Groups, r.Group) || standsIn) {
					fit++
				}
			}
			if fit < r.Count {
				t.Fatalf("after %d, %v seats %v of %v, which does not meet %v", waited, asked, seats, people, r)
			}
		}
	}
	if met < 500 {
		t.Errorf("only %d cases were met", met)
	}
}
