package connector

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Rate is so many calls in so much time. The zero value is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

const day = 24 * time.Hour

var (
	ratePattern = regexp.MustCompile(`^(\d{1,7}|\d{1,3}(?:_\d{3}){1,2})\s*(?:/|per\s)\s*(\d{0,5})\s*([a-z]+)$`)
	units       = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
	}
)

// ParseRate reads a rate such as 100/s, 5000/h or 50/10s.
func ParseRate(text string) (Rate, error) {
	parts := ratePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil || units[parts[3]] == 0 {
		return Rate{}, fmt.Errorf("%.40q is not a rate; write a whole number of calls and their time, such as 100/s, 600/m, 5000/h or 50/10s", text)
	}
	calls, _ := strconv.Atoi(strings.ReplaceAll(parts[1], "_", "")) // a few digits
	count := 1
	if parts[2] != "" {
		count, _ = strconv.Atoi(parts[2])
	}
	rate := Rate{Calls: calls, Per: time.Duration(count) * units[parts[3]]}
	switch {
	case calls == 0:
		return Rate{}, errors.New("a rate of no calls would stop the target; use `remit freeze --target` for that")
	case count == 0 || count > int(day/units[parts[3]]):
		return Rate{}, errors.New("a rate's time must be from a second to a day")
	}
	return rate, nil
}

// Interval is the time between two calls, or zero if there is no limit.
func (r Rate) Interval() time.Duration {
	if r.Calls == 0 {
		return 0
	}
	return r.Per / time.Duration(r.Calls)
}
