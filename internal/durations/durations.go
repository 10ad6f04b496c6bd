// Package durations reads and writes a length of time as a bundle writes it, in its YAML or in its Rego.
package durations

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Day is always 24 hours.
const Day = 24 * time.Hour

const longest = 3650 * Day

var withDays = regexp.MustCompile(`^(\d{1,4})d(\d.*)?$`)

// Parse is time.ParseDuration with days, for a length from a millisecond to ten years.
func Parse(text string) (time.Duration, error) {
	days := 0
	rest := text
	if parts := withDays.FindStringSubmatch(text); parts != nil {
		days, _ = strconv.Atoi(parts[1])
		rest = "0s" + parts[2]
	}
	d, err := time.ParseDuration(rest)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration, such as 500ms, 30s, 5m, 24h or 7d", text)
	}
	if total := time.Duration(days)*Day + d; d <= longest && total >= time.Millisecond && total <= longest {
		return total, nil
	}
	return 0, fmt.Errorf("%s is not between 1ms and %dd", text, longest/Day)
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// Format writes a length of time without its trailing zeros, as in 4h or 1h30m.
func Format(d time.Duration) string { return zeroUnits.Replace(d.String()) }
