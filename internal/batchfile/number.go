package batchfile

import (
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/canonical"
)

var (
	wholeNumber = regexp.MustCompile(`^[+-]?\d+$`)
	// plainNumber has groups for a minus, for the digits without leading zeros, and for the decimals.
	plainNumber = regexp.MustCompile(`^(?:\+|(-))?0*(\d+)(\.\d+)?$`)
	// numberLike is a number in any country's way of writing one.
	numberLike = regexp.MustCompile(`^[+-]?\d[\d.,'’\p{Zs}]*$`)
	// maybeThousands is 1.234, which is over a thousand where the comma is the decimal mark.
	maybeThousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}\.\d{3}$`)
	currency       = regexp.MustCompile(`\p{Sc}|^[A-Z]{3}\p{Zs}?-?\d|\d\p{Zs}?[A-Z]{3}$`)
	exponent       = regexp.MustCompile(`^[+-]?[\d.,]+[eE][+-]?\d+$`)
)

// readNumber takes only digits and, if fractions are allowed, a decimal point.
func readNumber(cell string, fractions bool, separator rune) (json.RawMessage, error) {
	parts := plainNumber.FindStringSubmatch(cell)
	switch {
	case parts == nil:
		return nil, whyNoNumber(cell)
	case !fractions && parts[3] != "":
		return nil, errors.New("has a decimal point, and the column takes whole numbers; write an amount in minor units, such as 1250 for 12.50")
	case separator != ',' && maybeThousands.MatchString(cell):
		// Commas cannot separate the columns in countries where the point groups thousands.
		return nil, errors.New("has a point that may group thousands or mark decimals; remove it, or add a 0 at the end if it marks decimals")
	}
	number := json.Number(parts[1] + parts[2] + parts[3])
	if sent, faithful := canonical.Double(number); !faithful || math.Abs(sent) >= 1<<53 {
		return nil, errors.New("has more digits than a number can carry, and would lose some; the action must take it as a string")
	}
	return json.RawMessage(number), nil
}

func whyNoNumber(cell string) error {
	switch {
	case currency.MatchString(cell):
		return errors.New("has a currency sign; write the number alone")
	case exponent.MatchString(cell):
		return errors.New("is in scientific notation, which may have been rounded; write all its digits")
	case !numberLike.MatchString(cell):
		return errors.New("is not a number; write digits, with a - before them if it is negative")
	case strings.Contains(cell, ","):
		return errors.New("has a comma, which groups thousands in some countries and marks decimals in others; write the number without one")
	}
	return errors.New("has its digits in groups, or a stray mark; write them without separators")
}
