package plan

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/money"
)

func TestOnlyAChangeOfDecimalPlacesIsAnEdit(t *testing.T) {
	got := unitEdits(money.Units{"gold": 1, "credits": 0}, money.Units{"EUR": 2, "credits": 0, "ISK": 2})
	want := []string{
		"unit ISK has 2 decimal places, in place of 0 decimal places: a limit or a spent total of 100000 means ISK 1,000.00, in place of ISK 100,000",
		"unit gold has no declared decimal places, in place of 1 decimal place: a limit or a spent total of 100000 means 100000 gold, in place of gold 10,000.0",
	}
	if !slices.Equal(got, want) || !Guards(got[0]) {
		t.Errorf("got %q", got)
	}
}

func TestAmountsWithDifferentDecimalPlacesAreNotSummed(t *testing.T) {
	var totals Totals
	for _, units := range []money.Units{nil, {"ISK": 2}, {"ISK": 0}} {
		totals.Add(Difference{Effect: Blocked, Active: Verdict{Amount: new(int64(500)), Unit: "ISK", Units: units}})
	}
	want := []string{"newly blocked: 2 intents, ISK 1,000", "newly blocked: 1 intent, ISK 5.00"}
	if got := Outcomes(time.Time{}, Coverage{}, totals)[1:]; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAFormattedSummaryDoesNotMakeAReplayDeriveAgain(t *testing.T) {
	for summary, alike := range map[string]bool{`money.format(params.cents, "EUR")`: true, `money.decimal(params.cents, "EUR")`: false} {
		files := paying(t, "", "").Files
		files["remit.yaml"] = bytes.Replace(files["remit.yaml"], []byte("    unit:"), []byte("    summary: "+summary+"\n    unit:"), 1)
		b, err := bundle.Load(files)
		if err != nil {
			t.Fatal(err)
		}
		if New(Config{Active: b, Candidate: b}).derivesAlike["pay"] != alike {
			t.Errorf("%s: alike is not %v", summary, alike)
		}
	}
}
