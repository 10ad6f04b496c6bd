// Package money turns amounts, which Remit counts in minor units, into what people and other systems read.
package money

import (
	"strconv"
	"strings"

	"github.com/bojanz/currency"
)

// MaxDecimals is the most decimal places that a unit may have.
const MaxDecimals = 18

// Units holds the decimal places that a bundle declares, by unit. They add to ISO 4217 or override it.
// The nil value knows ISO 4217 alone.
type Units map[string]int

// Decimals gives a unit's decimal places, and reports whether they are known. A currency's code may be in
// lower case, as Stripe writes it.
func (u Units) Decimals(unit string) (places int, known bool) {
	code := strings.ToUpper(unit)
	for _, name := range [...]string{unit, code} {
		if places, declared := u[name]; declared {
			return places, true
		}
	}
	digits, known := currency.GetDigits(code)
	return int(digits), known
}

// Decimal writes minor units as a decimal number: 499 of EUR is "4.99". For an unknown unit it gives the bare count.
func (u Units) Decimal(minor int64, unit string) string {
	sign, whole, fraction := u.parts(minor, unit)
	return sign + whole + fraction
}

// Format writes an amount for a person: 2500000 of EUR is "EUR 25,000.00". For an unknown unit it gives the
// bare count, as in "1200 widgets".
func (u Units) Format(minor int64, unit string) string {
	sign, whole, fraction := u.parts(minor, unit)
	if _, known := u.Decimals(unit); !known {
		return strings.TrimSpace(sign + whole + " " + unit)
	}
	for at := len(whole) - 3; at > 0; at -= 3 {
		whole = whole[:at] + "," + whole[at:]
	}
	return unit + " " + sign + whole + fraction
}

// parts splits an amount at its decimal point, which begins the fraction if there is one.
func (u Units) parts(minor int64, unit string) (sign, whole, fraction string) {
	digits, negative := strings.CutPrefix(strconv.FormatInt(minor, 10), "-")
	if negative {
		sign = "-"
	}
	places, _ := u.Decimals(unit)
	if places == 0 {
		return sign, digits, ""
	}
	digits = strings.Repeat("0", max(places+1-len(digits), 0)) + digits
	point := len(digits) - places
	return sign, digits[:point], "." + digits[point:]
}
