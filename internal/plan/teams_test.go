package plan

import (
	"slices"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
)

func TestWhatATeamGainsComesFirst(t *testing.T) {
	t.Parallel()
	dialling := func(address string) bundle.Team {
		return bundle.Team{Bounds: connector.Bounds{Addresses: []string{address}}}
	}
	got := teamEdits(map[string]bundle.Team{"ads": {}, "billing": dialling("https://a.example")}, map[string]bundle.Team{"billing": dialling("https://*")})
	want := []string{"team billing may now dial https://*", "team ads is removed", "team billing is no longer given the address https://a.example"}
	if !slices.Equal(got, want) || !Guards(got[0]) {
		t.Errorf("got %q", got)
	}
}
