// Package zones reads the time zones and the days that people type.
package zones

import (
	"fmt"
	"regexp"
	"time"
	_ "time/tzdata" // a zone must not depend on what the host has installed
)

var zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,30}(/[\w+-]{1,30}){0,2}$`)

// Load gives the zone of an IANA name. Empty stands for UTC.
func Load(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	// Local is the host's own zone, which its name would not tell a reader.
	if zoneName.MatchString(name) && name != "Local" {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("there is no time zone %.40q; write one such as Europe/Berlin or UTC", name)
}

// StartOf is the first moment, in a zone, of the day that a time has in its own.
func StartOf(day time.Time, zone *time.Location) time.Time {
	year, month, date := day.Date()
	start := time.Date(year, month, date, 0, 0, 0, 0, zone)
	began, ends := start.ZoneBounds()
	// Where the clocks skip midnight or repeat it, Date may choose either side of the change.
	if start.Day() != date {
		return ends
	}
	if before := began.Add(-time.Second); !began.IsZero() && start.Sub(began) < time.Hour && before.Day() == date {
		_, offset := before.Zone()
		return time.Date(year, month, date, 0, 0, 0, 0, time.FixedZone("", offset)).In(zone)
	}
	return start
}
