package authority

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"
	_ "time/tzdata" // a zone must not depend on what the host has installed
)

// Meter names one running total. It leaves out the limit, so that spending survives a new bundle
// that changes it.
type Meter struct {
	Grant string
	// Budget is what is counted and in which windows.
	Budget string
	// Subject is the resource or principal of a budget with Each.
	Subject string
}

// Compare orders meters.
func (m Meter) Compare(o Meter) int {
	return cmp.Or(cmp.Compare(m.Grant, o.Grant), cmp.Compare(m.Budget, o.Budget), cmp.Compare(m.Subject, o.Subject))
}

// Bucket is what a meter counted in one stretch of time.
type Bucket struct {
	Start time.Time
	Used  int64
}

// Usage holds the buckets of some meters, oldest first. A meter that it lacks is taken to be unused;
// the ledger checks that when it commits.
type Usage map[Meter][]Bucket

// Window is the part of a meter that counts at one moment.
type Window struct {
	// Bucket is where a charge goes.
	Bucket time.Time
	// From is the oldest bucket that counts, in a rolling window. Otherwise only Bucket counts.
	From time.Time
}

// Oldest is the start of the first bucket that counts.
func (w Window) Oldest() time.Time { return earlier(w.From, w.Bucket) }

// Counts reports whether the bucket that starts then lies in the window. A rolling window has no
// end, so that it also counts what a replica with a later reading of the clock has charged.
func (w Window) Counts(start time.Time) bool {
	if w.From.IsZero() {
		return start.Equal(w.Bucket)
	}
	return !start.Before(w.From)
}

// Used sums the buckets that count.
func (w Window) Used(buckets []Bucket) int64 {
	var used int64
	for _, b := range buckets {
		if w.Counts(b.Start) {
			used += b.Used
		}
	}
	return used
}

// Charge is an amount to reserve on one meter.
type Charge struct {
	Meter
	Window
	Amount int64
	Limit  int64
}

// Fits reports whether the meter has room for the charge.
func (c Charge) Fits(buckets []Bucket) bool { return c.Amount <= c.Limit-c.Used(buckets) }

// A rolling window is counted in this many slices. Spending leaves it up to one slice late, never early.
const rollingSlices = 60

// Key is the Budget field of the budget's meters.
func (b Budget) Key() string {
	window := string(b.Per)
	if b.Rolling > 0 {
		window = b.Rolling.String()
	}
	key := b.Unit + "/" + window
	if b.Zone != "" && b.Zone != "UTC" {
		key += "@" + b.Zone
	}
	if b.Each != "" {
		key += "/" + string(b.Each)
	}
	return key
}

// Window is what counts at now.
func (b Budget) Window(now time.Time) Window {
	if b.Rolling > 0 {
		return Window{Bucket: now.Truncate(b.slice()).UTC(), From: now.Add(-b.Rolling).Truncate(b.slice()).UTC()}
	}
	start, _ := b.calendar(now)
	return Window{Bucket: start.UTC()}
}

func (b Budget) slice() time.Duration {
	return max(b.Rolling/rollingSlices, time.Millisecond).Truncate(time.Millisecond)
}

func (b Budget) calendar(now time.Time) (start, end time.Time) {
	zone, err := location(b.Zone)
	if err != nil {
		// Check refuses such a zone. One window that never renews is the safe reading.
		return time.Unix(0, 0), time.Time{}
	}
	t := now.In(zone)
	year, month, day := t.Date()
	switch b.Per {
	case Hour:
		// Counted back from now, since an hour's name repeats when the clocks go back.
		start = t.Truncate(time.Minute).Add(-time.Duration(t.Minute()) * time.Minute)
		return start, start.Add(time.Hour)
	case Day:
		return time.Date(year, month, day, 0, 0, 0, 0, zone), time.Date(year, month, day+1, 0, 0, 0, 0, zone)
	case Month:
		return time.Date(year, month, 1, 0, 0, 0, 0, zone), time.Date(year, month+1, 1, 0, 0, 0, 0, zone)
	default:
		return time.Unix(0, 0), time.Time{}
	}
}

// Renews is when at least need more will be left, or zero if that never happens.
func (b Budget) Renews(buckets []Bucket, need int64, now time.Time) time.Time {
	if b.Rolling == 0 {
		_, end := b.calendar(now)
		return end
	}
	window := b.Window(now)
	for _, bucket := range buckets {
		if !window.Counts(bucket.Start) {
			continue
		}
		need -= bucket.Used
		if need <= 0 {
			return bucket.Start.Add(b.slice() + b.Rolling)
		}
	}
	return time.Time{}
}

// MaxRolling bounds a rolling window.
const MaxRolling = 400 * 24 * time.Hour

// Check says what is wrong with a budget.
func (b Budget) Check() error {
	_, zoneErr := location(b.Zone)
	switch {
	case b.Limit < 0:
		return errors.New("its limit is negative")
	case (b.Per == "") == (b.Rolling == 0):
		return errors.New("it needs either per or rolling")
	case b.Per != "" && !slices.Contains([]Period{Hour, Day, Month, Total}, b.Per):
		return fmt.Errorf("per is %q; use hour, day, month or total", b.Per)
	case b.Rolling < 0 || b.Rolling > MaxRolling:
		return errors.New("rolling must be positive and at most 400 days")
	case zoneErr != nil || b.Zone == "Local":
		return fmt.Errorf("zone %q is not an IANA time zone such as Europe/Berlin", b.Zone)
	case b.Each != "" && b.Each != EachResource && b.Each != EachPrincipal:
		return fmt.Errorf("each is %q; use resource or principal", b.Each)
	case b.Over != nil && (b.Over.Group == "" || b.Over.Count < 1):
		return errors.New("over needs a group and a count of at least 1")
	}
	return nil
}

// Describe puts the budget in words.
func (b Budget) Describe(units Units) string {
	window := "per " + string(b.Per)
	if b.Rolling > 0 {
		window = "in any " + b.Rolling.String()
	} else if b.Per == Total {
		window = "in total"
	}
	if b.Unit == "" {
		window = "intents " + window
	}
	return b.quantity(b.Limit, units) + " " + window
}

// quantity writes so much of what the budget counts.
func (b Budget) quantity(n int64, units Units) string {
	if b.Unit == "" {
		return strconv.FormatInt(n, 10)
	}
	return units.Format(n, b.Unit)
}

var locations sync.Map

func location(name string) (*time.Location, error) {
	if zone, ok := locations.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// A file system knows each zone under endless spellings, and each would be kept.
	if name != "" && path.Clean(name) != name {
		return nil, errors.New("not a zone's name")
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		locations.Store(name, zone)
	}
	return zone, err
}

// Add counts a charge that is no older than those which its meter holds.
func (u Usage) Add(c Charge) {
	buckets := u[c.Meter]
	if len(buckets) == 0 || !buckets[len(buckets)-1].Start.Equal(c.Bucket) {
		buckets = append(buckets, Bucket{Start: c.Bucket})
	}
	buckets[len(buckets)-1].Used += c.Amount
	u[c.Meter] = buckets
}
