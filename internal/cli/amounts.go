package cli

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/money"
)

// bound is a flag for an amount that may be left out.
type bound struct{ amount *int64 }

func (b *bound) Type() string   { return "amount" }
func (b *bound) String() string { return number(b.amount) }

func (b *bound) Set(text string) error {
	amount, err := money.ParseMinor(text)
	b.amount = &amount
	return err
}

// caps is a flag for amounts by unit, as in EUR=5000,USD=6000. It may be repeated.
type caps map[string]int64

func (c caps) Type() string { return "amounts" }

func (c caps) String() string {
	return joined(slices.Sorted(maps.Keys(c)), func(unit string) string { return fmt.Sprintf("%s=%d", unit, c[unit]) })
}

func (c caps) Set(text string) error {
	for _, pair := range splitPairs(text) {
		unit, value, found := strings.Cut(pair, "=")
		if !found {
			return errors.New("write a unit and its minor units, such as EUR=2500 for EUR 25.00")
		}
		amount, err := money.ParseMinor(value)
		if err != nil {
			return fmt.Errorf("%s: %w", unit, err)
		}
		c[unit] = amount
	}
	return nil
}

var (
	endsInNumber = regexp.MustCompile(`=[0-9.,]+$`)
	digitGroup   = regexp.MustCompile(`^[0-9][0-9.]*$`)
)

// splitPairs splits key=value pairs at commas. It leaves 25,000 whole, so that it is refused as the number that it is.
func splitPairs(text string) (pairs []string) {
	for piece := range strings.SplitSeq(text, ",") {
		last := len(pairs) - 1
		if last >= 0 && endsInNumber.MatchString(pairs[last]) && digitGroup.MatchString(piece) {
			pairs[last] += "," + piece
		} else {
			pairs = append(pairs, piece)
		}
	}
	return pairs
}
