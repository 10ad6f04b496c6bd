package authority

import "fmt"

// Units writes amounts for people. Only the words of a reason depend on it, never a decision.
type Units interface {
	Format(minor int64, unit string) string
}

// bareCounts stands in until a bundle says how to write amounts.
type bareCounts struct{}

func (bareCounts) Format(minor int64, unit string) string { return fmt.Sprintf("%d %s", minor, unit) }

// SameAmount reports whether two amounts are equal, or both absent.
func SameAmount(a, b *int64) bool { return a == b || (a != nil && b != nil && *a == *b) }
