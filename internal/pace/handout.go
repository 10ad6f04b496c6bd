package pace

import (
	"time"

	"github.com/remit/remit/internal/connector"
)

const (
	// A replica books at most longestStretch of the shared schedule at once, or one call.
	longestStretch = 100 * time.Millisecond
	// longestSleep lets a long wait notice a new rate, or that all who waited have left.
	longestSleep = 250 * time.Millisecond
)

// booking is a replica's stretch of the shared schedule.
type booking struct {
	rate   connector.Rate
	next   time.Time
	places int
}

// handOut serves the lines until they are empty.
func (p *Pacer) handOut() {
	for {
		waiting, wait := p.pending()
		if waiting == 0 {
			return
		}
		var err error
		if wait <= 0 {
			wait, err = p.takeBooked(waiting)
		}
		if wait > 0 {
			select {
			case <-time.After(min(wait, longestSleep)):
			case <-p.joined:
			}
			continue
		}
		p.serve(err)
	}
}

// pending counts those who wait, and says how long this replica's own limits hold them back.
func (p *Pacer) pending() (waiting int, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting, wait = p.lines.next(time.Now())
	p.handingOut = waiting > 0
	return waiting, wait
}

// takeBooked takes a place in the shared schedule, or says how long it is until the next.
func (p *Pacer) takeBooked(waiting int) (time.Duration, error) {
	rate := p.shared.Rate()
	if rate == (connector.Rate{}) {
		return 0, nil
	}
	// A place that was not used in time is lost, or it would fall together with another replica's.
	missed := time.Since(p.booked.next) > longestSleep
	if p.booked.places == 0 || p.booked.rate != rate || missed {
		places := max(min(waiting, int(longestStretch/p.interval())), 1)
		wait, err := p.shared.Book(rate, time.Duration(places)*rate.Interval())
		if err != nil {
			return 0, err
		}
		p.booked = booking{rate: rate, next: time.Now().Add(wait), places: places}
	}
	if wait := time.Until(p.booked.next); wait > 0 {
		return wait, nil
	}
	p.booked.next = p.booked.next.Add(rate.Interval())
	p.booked.places--
	return 0, nil
}

func (p *Pacer) serve(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lines.serve(err, time.Now())
}
