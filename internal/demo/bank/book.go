package bank

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"time"
)

// book is a list that only grows, indexed by reference.
type book[R any] struct {
	records     []R
	times       []time.Time
	byReference map[string][]int
}

func (b *book[R]) add(reference string, at time.Time, record R) (place int) {
	if b.byReference == nil {
		b.byReference = map[string][]int{}
	}
	place = len(b.records)
	b.records = append(b.records, record)
	b.times = append(b.times, at)
	b.byReference[reference] = append(b.byReference[reference], place)
	return place
}

// page returns the records that u asks for, and the path of the next page if there is one.
func (b *book[R]) page(u *url.URL, size int) (records []R, next *string, err error) {
	query := u.Query()
	since, sinceErr := time.Parse(time.RFC3339, cmp.Or(query.Get("since"), "0001-01-01T00:00:00Z"))
	until, untilErr := time.Parse(time.RFC3339, cmp.Or(query.Get("until"), "9999-01-01T00:00:00Z"))
	cursor, cursorErr := strconv.ParseUint(cmp.Or(query.Get("cursor"), "0"), 10, 31)
	if err := errors.Join(sinceErr, untilErr, cursorErr); err != nil {
		return nil, nil, err
	}
	count := len(b.records)
	placeOf := func(i int) int { return i }
	if query.Has("reference") {
		places := b.byReference[query.Get("reference")]
		count = len(places)
		placeOf = func(i int) int { return places[i] }
	}
	records = []R{}
	for i := int(cursor); i < count; i++ {
		place := placeOf(i)
		if at := b.times[place]; at.Before(since) || !at.Before(until) {
			continue
		}
		if len(records) == size {
			query.Set("cursor", strconv.Itoa(i))
			return records, new(u.Path + "?" + query.Encode()), nil
		}
		records = append(records, b.records[place])
	}
	return records, nil, nil
}
