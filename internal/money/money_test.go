package money_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/bojanz/currency"

	"github.com/remit/remit/internal/money"
)

func TestAmountsAreWrittenWithTheirUnitsDecimals(t *testing.T) {
	units := money.Units{"credits": 0, "ISK": 2}
	for _, c := range []struct {
		minor                    int64
		unit, decimal, formatted string
	}{
		{2500000, "EUR", "25000.00", "EUR 25,000.00"},
		{5, "EUR", "0.05", "EUR 0.05"},
		{0, "usd", "0.00", "usd 0.00"},
		{-123456, "EUR", "-1234.56", "EUR -1,234.56"},
		{100000, "JPY", "100000", "JPY 100,000"},
		{1234, "KWD", "1.234", "KWD 1.234"},
		{1200, "isk", "12.00", "isk 12.00"},
		{1200, "credits", "1200", "credits 1,200"},
		{1200, "widgets", "1200", "1200 widgets"},
		{math.MinInt64, "CLF", "-922337203685477.5808", "CLF -922,337,203,685,477.5808"},
	} {
		if got := units.Decimal(c.minor, c.unit); got != c.decimal {
			t.Errorf("got %s, want %s", got, c.decimal)
		}
		if got := units.Format(c.minor, c.unit); got != c.formatted {
			t.Errorf("got %s, want %s", got, c.formatted)
		}
	}
}

// Stored bundles call money.minor, and open intents and replays need the same answer from every release.
// If a new version of the library drops or changes a currency, Decimals must keep the old entry.
func TestTheTableOfCurrenciesHasNotChanged(t *testing.T) {
	table := sha256.New()
	for _, code := range slices.Sorted(slices.Values(currency.GetCurrencyCodes())) {
		places, _ := money.Units(nil).Decimals(code)
		fmt.Fprintln(table, code, places)
	}
	if got := fmt.Sprintf("%.8x", table.Sum(nil)); got != "2c26b430d1c75c64" {
		t.Errorf("its hash is now %s", got)
	}
}
