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
	if places, declared := u.declared(unit); declared {
		return places, true
	}
	digits, known := currency.GetDigits(strings.ToUpper(unit))
	return int(digits), known
}

func (u Units) declared(unit string) (places int, declared bool) {
	for _, name := range [...]string{unit, strings.ToUpper(unit)} {
		if places, declared := u[name]; declared {
			return places, true
		}
	}
	return 0, false
}

// Only keeps what is declared of one unit, to be stored beside an amount. It is nil if nothing is.
func (u Units) Only(unit string) Units {
	if places, declared := u.declared(unit); declared {
		return Units{unit: places}
	}
	return nil
}

// Stated is Decimals as a message states it to a reader that lacks the bundle: nil if they are not known.
func (u Units) Stated(unit string) *int32 {
	if places, known := u.Decimals(unit); known {
		return new(int32(places))
	}
	return nil
}

// Of reads what Stated gave. A server of release 1 states nothing, and knew no unit outside ISO 4217.
func Of(unit string, stated *int32) Units {
	if stated == nil {
		return nil
	}
	return Units{unit: int(*stated)}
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
