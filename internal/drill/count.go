package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/intent"
)

// The pause between readbacks is a quarter of the time so far, within these bounds.
const (
	minPause = 50 * time.Millisecond
	maxPause = 2 * time.Second
)

func pauseAfter(elapsed time.Duration) time.Duration { return min(max(elapsed/4, minPause), maxPause) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func shows(f intent.Finding) bool {
	return f.Found != intent.FoundNothing && f.Found != intent.FoundError
}

var errSeveral = breach("the readback lists several records")

// awaitRecord reads back until the flights' one record shows. It also returns how long after the first
// of them left the last empty readback began.
func (s *subject) awaitRecord(ctx context.Context, flights ...*flight) (emptyAt time.Duration, err error) {
	left := flights[0].left
	for {
		pause := pauseAfter(time.Since(left))
		if untilSettled := s.rules.Settle - time.Since(left); untilSettled > 0 {
			pause = min(pause, untilSettled) // the readback on which Remit would act
		}
		if err := sleep(ctx, pause); err != nil {
			return emptyAt, err
		}
		began := time.Since(left)
		landed := all(flights, func(f *flight) bool { return f.landedBy(left.Add(began)) })
		finding := s.readBack(ctx)
		if finding.Found == intent.FoundNothing {
			emptyAt = began
		}
		switch {
		case shows(finding) && (finding.Found != intent.FoundUnclear || began >= s.Wait):
			s.lag = time.Since(left)
			return emptyAt, judge(finding, flights)
		case landed && all(flights, (*flight).turnedAway):
			return emptyAt, fmt.Errorf("%v; give params that the target accepts", flights[0])
		case landed && began >= s.Wait:
			return emptyAt, s.missing(ctx, finding, flights)
		}
	}
}

// judge compares what a readback shows with what the target replied.
func judge(finding intent.Finding, flights []*flight) error {
	switch finding.Found {
	case intent.FoundSeveral:
		return errSeveral
	case intent.FoundDisagrees:
		return breachf("readback.agrees is false of the effect's own record, so every lost reply would need a person")
	case intent.FoundUnclear:
		return breachf("the effect's record cannot be judged: %s", finding.Message)
	case intent.FoundFailed:
		return errors.New("the target's record says that it failed; give params that succeed")
	}
	if all(flights, (*flight).turnedAway) {
		return breachf("%v, yet it took effect; mend the action's replies", flights[0])
	}
	return nil
}

// missing explains a wait that ended with no record.
func (s *subject) missing(ctx context.Context, last intent.Finding, flights []*flight) error {
	i := slices.IndexFunc(flights, (*flight).accepted)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case last.Found == intent.FoundError:
		return fmt.Errorf("the readback fails: %s", last.Message)
	case i < 0:
		return fmt.Errorf("%v, and no record showed in %s", flights[0], s.Wait)
	case s.rules.Settle > s.Wait:
		return fmt.Errorf("%v, and no record showed in %s; raise --wait above settle", flights[i], s.Wait)
	}
	return breachf("%v, but the readback finds nothing after %s; check its path and match", flights[i], s.Wait)
}

// watch reads back for long enough that another effect would have shown, and returns the first finding
// that is unwanted, or else the last.
func (s *subject) watch(ctx context.Context, unwanted func(intent.Finding) bool) (intent.Finding, error) {
	for start, length := time.Now(), max(s.Watch, 2*s.lag); ; {
		last := time.Since(start) >= length
		finding := s.readBack(ctx)
		switch {
		case unwanted(finding):
			return finding, nil
		case last && (finding.Found == intent.FoundError || finding.Found == intent.FoundUnclear):
			return finding, fmt.Errorf("the records could not be counted: %s", finding.Message)
		case last:
			return finding, nil
		}
		if err := sleep(ctx, pauseAfter(time.Since(start))); err != nil {
			return finding, err
		}
	}
}

// staysOne makes sure that no second record follows the first, once every attempt has its reply.
func (s *subject) staysOne(ctx context.Context) error {
	s.flights.Wait()
	finding, err := s.watch(ctx, func(f intent.Finding) bool { return f.Found == intent.FoundSeveral })
	switch {
	case finding.Found == intent.FoundSeveral:
		return errSeveral
	case err == nil && finding.Found == intent.FoundNothing:
		return breachf("the record showed and then went away again, so an empty readback proves nothing")
	}
	return err
}

// exactlyOne waits for the flights' record, and then for a second one.
func (s *subject) exactlyOne(ctx context.Context, flights ...*flight) error {
	if _, err := s.awaitRecord(ctx, flights...); err != nil {
		return err
	}
	return s.staysOne(ctx)
}
