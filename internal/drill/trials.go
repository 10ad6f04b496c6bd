package drill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/intent"
)

// Trial is one fault, played out on an intent of its own.
type Trial struct {
	Name string
	// Does says what happens in it.
	Does string
	// Requests is the most calls that it sends, and so the most effects. A target that keeps its word has at most one.
	Requests int

	run func(context.Context, *subject) (shown string, err error)
}

func trialsFor(a *action.Action) (trials []Trial) {
	r := a.Rules
	add := func(applies bool, trial Trial) {
		if applies {
			trials = append(trials, trial)
		}
	}
	resends := r.Fence || r.Settle > 0 || r.Dedupe > 0
	readback := cmp.Or(a.Spec.Readback, &action.ReadbackSpec{})
	add(readback.Absent != "" || readback.Gone != "", Trial{strangers404, "A proxy answers the readback with 404; nothing may be concluded", 0, proxyAnswers})
	add(r.Readback, Trial{"lost-reply", "The reply is lost; the readback must find the effect", 1, lostReply})
	add(r.Readback && resends, Trial{"lost-request", "The request is lost; the next attempt must take effect", 1, lostRequest})
	add(r.Readback && !resends, Trial{"lost-request", "The request is lost; the readback must find nothing", 0, neverResent})
	add(r.Settle > 0, Trial{"settle", "The request arrives at its deadline; it must show within settle", 1, settle})
	add(r.Dedupe > 0, Trial{"repeat", "The reply is lost, and the same key is sent again", 2, repeat})
	add(r.Dedupe > 0, Trial{"overlap", "A delayed request arrives together with its repeat", 2, overlap})
	add(r.Fence, Trial{"fence", "Two delayed requests arrive after a fence; only a later one may act", 3, fenceFirst})
	add(r.Fence, Trial{"fence-race", "A fence arrives while the request is under way", 1, fenceRace})
	add(a.Spec.Replies != nil && a.Spec.Replies.Succeeded != "", Trial{"final-reply", "The reply arrives; if it counts as a success, the effect must be there", 1, finalReply})
	add(a.Spec.Poll != "", Trial{"poll", "The reply arrives; polling must lead to the end of the work", 1, pollToTheEnd})
	return trials
}

func lostReply(ctx context.Context, s *subject) (string, error) {
	f := s.release(ctx, 1)
	if f.accepted() && s.rules.Fence {
		if err := s.fence(ctx, 1); err != nil {
			return "", err
		}
		if s.readBack(ctx).Found == intent.FoundNothing {
			if _, err := s.awaitRecord(ctx, f); err != nil {
				return "", err
			}
			return "", breachf("the readback was empty after the fence, and showed the effect only later; Remit would have sent it again. A fence needs a readback that does not lag")
		}
	}
	err := s.exactlyOne(ctx, f)
	return fmt.Sprintf("one record, found %s after the request left", round(s.lag)), err
}

// neverResent has nothing to add to the empty readback with which every trial begins.
func neverResent(context.Context, *subject) (string, error) {
	return "no record; Remit would not send it again, and would ask a person", nil
}

func lostRequest(ctx context.Context, s *subject) (string, error) {
	if s.rules.Fence {
		if err := s.fence(ctx, 1); err != nil {
			return "", err
		}
	}
	return "no record at first, and one after attempt 2", s.exactlyOne(ctx, s.release(ctx, 2))
}

func settle(ctx context.Context, s *subject) (string, error) {
	emptyAt, err := s.awaitRecord(ctx, s.release(ctx, 1))
	switch {
	case err != nil:
		return "", err
	case emptyAt >= s.rules.Settle:
		return "", breachf("settle is %s, but the readback was still empty after %s, and showed the effect after %s; Remit would have sent it again. Raise settle far above that",
			s.rules.Settle, round(emptyAt), round(s.lag))
	case s.lag > s.rules.Settle:
		return "", fmt.Errorf("the record was first seen after %s, so it is not known whether it was there within %s; raise settle", round(s.lag), s.rules.Settle)
	}
	return fmt.Sprintf("the record showed within %s, and settle is %s", round(s.lag), s.rules.Settle), nil
}

func repeat(ctx context.Context, s *subject) (string, error) {
	first := s.release(ctx, 1)
	if !first.accepted() {
		return "", fmt.Errorf("%v; give params that the target accepts", first)
	}
	return s.deduped(ctx, first, s.release(ctx, 2))
}

func overlap(ctx context.Context, s *subject) (string, error) {
	return s.deduped(ctx, s.release(ctx, 1), s.release(ctx, 2))
}

// deduped judges two attempts under one key.
func (s *subject) deduped(ctx context.Context, first, second *flight) (string, error) {
	const advice = "the target does not honour the key. Check idempotency_header, or remove recovery.dedupe"
	a := first.recordID()
	b := second.recordID()
	twoIDs := a != "" && b != "" && a != b
	var err error
	if s.rules.Readback {
		err = s.exactlyOne(ctx, first, second)
	}
	switch {
	case errors.Is(err, errSeveral):
		return "", breachf("two requests with one key left several records: %s", advice)
	case err != nil:
		return "", err
	case twoIDs && !s.rules.Readback:
		return "", breachf("two requests with one key were answered with different ids: %s", advice)
	case twoIDs:
		return "", errors.New("the readback lists one record, but the two replies have different ids; look at the target for a second effect")
	case !first.weighed() || !second.weighed():
		return "", fmt.Errorf("the key was not put to the test: %v, and %v", first, second)
	case s.rules.Readback:
		return "two requests, one record", nil
	case a != "" && a == b, first.accepted() != second.accepted():
		return "two requests, and the replies tell of one effect", nil
	}
	return "", fmt.Errorf("%v, and %v; with no readback and no id in the replies, effects cannot be counted", first, second)
}

// recordID is the "id" of an accepted attempt's reply, if it has one.
func (f *flight) recordID() string {
	var body map[string]json.RawMessage
	if !f.accepted() || json.Unmarshal(f.reply().Body, &body) != nil {
		return ""
	}
	return string(body["id"])
}

func fenceFirst(ctx context.Context, s *subject) (string, error) {
	if err := s.fence(ctx, 2); err != nil {
		return "", err
	}
	_ = s.fence(ctx, 1) // a delayed fence: the target may refuse it, but must not lower the mark
	late := []*flight{s.release(ctx, 1), s.release(ctx, 2)}
	s.flights.Wait()
	switch finding, err := s.watch(ctx, shows); {
	case shows(finding):
		return "", breachf("a request took effect after a fence over it was acknowledged: %v, and %v. Check attempt_header, and that the mark only rises", late[0], late[1])
	case err != nil:
		return "", err
	case late[0].accepted() || late[1].accepted():
		return "", breachf("the target said yes to a fenced request, so Remit would report an effect: %v, and %v", late[0], late[1])
	case !all(late, (*flight).weighed):
		return "", fmt.Errorf("the fence was not put to the test: %v, and %v", late[0], late[1])
	}
	// This also shows that it was the fence, and not the params, that kept the others out.
	return "attempts 1 and 2 were kept out, and attempt 3 left one record", s.exactlyOne(ctx, s.release(ctx, 3))
}

// headStart lets a request get into a slow target before its fence does.
const headStart = 100 * time.Millisecond

func fenceRace(ctx context.Context, s *subject) (string, error) {
	f := s.release(ctx, 1)
	select {
	case <-f.landed:
	case <-time.After(headStart):
	}
	met := !f.landedBy(time.Now())
	if err := s.fence(ctx, 1); err != nil {
		return "", err
	}
	switch first := s.readBack(ctx); {
	case first.Found == intent.FoundError:
		return "", fmt.Errorf("the readback fails: %s", first.Message)
	case shows(first) && met:
		return "the request got in first, and its record showed at once", s.staysOne(ctx)
	case shows(first):
		return fmt.Sprintf("the record showed at once; the target answered in under %s, so the two did not meet", headStart), s.staysOne(ctx)
	}
	s.flights.Wait()
	finding, err := s.watch(ctx, shows)
	switch {
	case shows(finding) || f.accepted():
		return "", breachf("the readback was empty after the fence, yet the request that was under way took effect; Remit would have sent it again. The target must check the fence and act in one step")
	case err == nil && (!met || !f.weighed()):
		err = fmt.Errorf("the fence was not put to the test: %v", f)
	}
	return "the fence got in first, and the request had no effect", err
}

func round(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
