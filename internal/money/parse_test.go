package money

import "testing"

func TestAmountsAreReadAsPeopleWriteThem(t *testing.T) {
	const refused = -1
	for _, c := range []struct {
		text, unit string
		want       int64
	}{
		{"25", "EUR", 2500}, {"25.5", "EUR", 2550}, {"25,50", "EUR", 2550}, {"1,250", "EUR", 125000}, {"1 250.00", "EUR", 125000},
		{"1,250", "JPY", 1250}, {"1,250.5", "KWD", 1250500}, {"7", "widgets", 7}, {"0.0001", "credits", 1},
		{"1.250", "EUR", refused}, {"1,250", "KWD", refused}, {"1.250,00", "EUR", refused}, {"0,250", "EUR", refused}, {"2.5", "JPY", refused},
		{"-1", "EUR", refused}, {"1e3", "EUR", refused}, {"", "EUR", refused}, {"92233720368547758.08", "EUR", refused},
	} {
		got, err := Units{"credits": 4}.ParseDecimal(c.text, c.unit)
		if err != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%q of %s: %d, want %d (%v)", c.text, c.unit, got, c.want, err)
		}
	}
}
