package client

import (
	"maps"
	"slices"

	"github.com/remit/remit/internal/money"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// FormatAmount writes the amount of an intent, a receipt or a verdict for a person, as in "EUR 25,000.00".
// It is empty if there is none.
//
//	client.FormatAmount(intent.Amount, intent.Unit, intent.Decimals)
func FormatAmount(minor *int64, unit string, decimals *int32) string {
	if minor == nil {
		return ""
	}
	return money.Of(unit, decimals).Format(*minor, unit)
}

// DecimalAmount is FormatAmount for a spreadsheet or another program, as in "25000.00".
func DecimalAmount(minor *int64, unit string, decimals *int32) string {
	if minor == nil {
		return ""
	}
	return money.Of(unit, decimals).Decimal(*minor, unit)
}

// FormatMaxAmounts writes a grant's caps for a person, in the order of their units.
func FormatMaxAmounts(grant *remitv1.Grant) []string {
	units := money.Units{}
	for unit, places := range grant.GetDecimals() {
		units[unit] = int(places)
	}
	var caps []string
	for _, unit := range slices.Sorted(maps.Keys(grant.GetMaxAmount())) {
		caps = append(caps, units.Format(grant.GetMaxAmount()[unit], unit))
	}
	return caps
}
