package money

import (
	"errors"
	"strconv"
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
