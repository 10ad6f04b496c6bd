package money

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ErrNotMinor tells a person how to type an amount.
var ErrNotMinor = errors.New("write whole minor units in plain digits, such as 2500 for EUR 25.00 or 2500000 for EUR 25,000.00")

// ParseMinor reads an amount that a person typed into a flag or a form. It takes no point and no comma,
// since whoever writes one probably means whole units.
func ParseMinor(text string) (int64, error) {
	minor, err := strconv.ParseInt(text, 10, 64)
	if err != nil || minor < 0 {
		return 0, ErrNotMinor
	}
	return minor, nil
}

var (
	withPoint  = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?$`)
	withSpaces = regexp.MustCompile(`^\d{1,3}( \d{3})+([.,]\d+)?$`)
	// Some phones offer no point. A comma before one or two digits cannot be one that groups them.
	withComma = regexp.MustCompile(`^(\d+),(\d{1,2})$`)
)

// ParseDecimal reads an amount of a unit as people write it, such as 25, 25.00 or 1,250.50, into minor
// units. It refuses what could be read in two ways, and never rounds.
func (u Units) ParseDecimal(text, unit string) (int64, error) {
	places, _ := u.Decimals(unit)
	// A space can only group thousands, so 12 50 is refused.
	text = strings.Join(strings.Fields(text), " ")
	if withSpaces.MatchString(text) {
		text = strings.ReplaceAll(text, " ", "")
	}
	parts := withPoint.FindStringSubmatch(text)
	if parts == nil {
		parts = withComma.FindStringSubmatch(text)
	}
	commaMayBePoint := places >= 3 && strings.Count(text, ",") == 1 && !strings.Contains(text, ".")
	if parts == nil || commaMayBePoint {
		return 0, errors.New("write digits, with a point before any decimals, such as 1250.50")
	}
	if len(parts[2]) > places {
		return 0, fmt.Errorf("%s has %d decimal places", unit, places)
	}
	minor, err := strconv.ParseInt(strings.ReplaceAll(parts[1], ",", "")+parts[2]+strings.Repeat("0", places-len(parts[2])), 10, 64)
	if err != nil {
		return 0, errors.New("it is too large")
	}
	return minor, nil
}
