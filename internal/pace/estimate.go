package pace

import (
	"math"
	"time"
)

// All rates here are in calls a second.
const (
	// cutTo is the share of the rate that is left after a refusal.
	cutTo = 0.75
	// A quiet target's first refusal says little about its limit, so Remit starts from firstGuess.
	firstGuess = 20
	slowest    = 0.04
	// fastGain is added for each call that is served, which makes the rate grow by two thirds a second.
	fastGain = 0.5
	// forgetAfter without a refusal, a target that nobody waits for is no longer paced.
	forgetAfter = time.Minute
)

// estimate finds the rate that a target takes, from which calls it refuses. It is pure: time is an input.
//
// A refusal cuts the rate. It then creeps back up, more boldly the longer that goes well, so it stays
// just under a steady limit at the price of a refusal every few seconds, and soon finds one that has risen.
type estimate struct {
	// rate is zero until the target has refused a call.
	rate float64
	// ceiling is the rate at which the target last began to refuse. guessed says that calls were not paced then.
	ceiling float64
	guessed bool

	cutAt          time.Time
	servedSinceCut int

	// recent is about how many calls were served in the second before recentAt.
	recent   float64
	recentAt time.Time
}

func (e *estimate) interval() time.Duration {
	if e.rate == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / e.rate)
}

func (e *estimate) recentRate(now time.Time) float64 {
	return e.recent * math.Exp(-now.Sub(e.recentAt).Seconds())
}

// served notes a call that the target did not refuse for its rate.
func (e *estimate) served(sent, now time.Time) {
	e.recent = e.recentRate(now) + 1
	e.recentAt = now
	if e.rate == 0 || sent.Before(e.cutAt) {
		return
	}
	e.servedSinceCut++
	if e.rate < cutTo*e.ceiling {
		e.rate = min(e.rate/cutTo+fastGain, cutTo*e.ceiling)
		return
	}
	if e.guessed {
		e.rate += fastGain
		return
	}
	// Counting calls as well as seconds keeps refusals rare at a slow target too.
	calm := min(now.Sub(e.cutAt).Seconds(), float64(e.servedSinceCut)/10)
	e.rate += min(calm/50, fastGain)
}

// refused notes a call that the target refused for its rate.
func (e *estimate) refused(sent, now time.Time) {
	if sent.Before(e.cutAt) {
		return // it was on its way at the last cut, which has already answered for it
	}
	e.guessed = e.rate == 0
	actual := max(2*e.recentRate(now), firstGuess)
	if e.rate == 0 || actual < e.rate {
		e.rate = actual
	}
	if e.guessed || e.servedSinceCut > 0 {
		e.ceiling = e.rate
		e.rate = max(cutTo*e.rate, slowest)
	} else {
		// The target is shut for now. Once it opens, the rate from before is the best guess.
		e.rate = max(e.rate/4, slowest)
	}
	e.cutAt = now
	e.servedSinceCut = 0
}

// rest notes that nobody is waiting.
func (e *estimate) rest(now time.Time) {
	if now.Sub(e.cutAt) > forgetAfter {
		e.rate = 0
	}
}
