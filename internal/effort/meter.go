// Package effort bounds the computing that params and replies can cause: evaluating Rego, and
// checking a value against a schema. It keeps two questions apart.
//
// Is one job too large? A [Meter] counts its steps and the bytes that it holds. The counts depend on
// the job's input alone, so a busy replica, an idle one and `remit verify` all give the same answer,
// and that answer may be final.
//
// Are there too many jobs at once? Each runs in a lane, which has a few places and an allowance for
// each. Every job starts in the quickest lane, and moves on when it outgrows the allowance. If the next
// lane is full, the job drops what it has, waits, and starts again there; so jobs must be pure. Waiting
// holds no memory, small jobs never wait behind large ones, and all places together hold about 100 MiB.
//
// Load therefore only delays a job. A caller that would rather be told to come back says so with
// [Promptly], and then gets [ErrBusy], which says nothing about the input.
package effort

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The limits of one job. A step is about as much work as one Rego expression over small values.
const (
	MaxSteps = 5_000_000
	MaxBytes = 64 << 20
)

// These say that a job is too large for any replica.
var (
	ErrTooManySteps = fmt.Errorf("the evaluation ran past its limit of %d million steps", MaxSteps/1_000_000)
	ErrTooManyBytes = fmt.Errorf("the evaluation ran past its limit of %d MiB of memory", MaxBytes>>20)
)

// TooLarge reports whether err says that a job ran past one of its limits.
func TooLarge(err error) bool {
	return errors.Is(err, ErrTooManySteps) || errors.Is(err, ErrTooManyBytes)
}

// errOutgrown ends a run that must wait for a larger lane.
var errOutgrown = errors.New("the job has outgrown its lane")

// stepsPerLook is how often a job looks at its context and at the clock.
const stepsPerLook = 256

// Meter counts one job's work. Once it has refused anything it refuses everything, and the job should
// return soon; what it returns is then ignored.
type Meter struct {
	ctx  context.Context
	lane *lane
	// began is when the job took its place.
	began time.Time

	steps    int64
	bytes    int64
	nextLook int64
	err      error
	// outgrewTo is the lane to wait for, after errOutgrown.
	outgrewTo *lane
}

// Step counts work before it is done, and reports whether the job may go on.
func (m *Meter) Step(n int64) bool {
	m.steps += min(n, MaxSteps+1)
	if m.steps >= m.nextLook {
		m.look()
	}
	return m.err == nil
}

// Hold counts memory before it is taken, and reports whether the job may go on.
func (m *Meter) Hold(bytes int64) bool {
	m.bytes += min(bytes, MaxBytes+1)
	if m.bytes > m.lane.bytes {
		m.look()
	}
	return m.err == nil
}

// Release counts memory that the job no longer holds.
func (m *Meter) Release(bytes int64) { m.bytes -= bytes }

// Steps is the work that has been counted.
func (m *Meter) Steps() int64 { return m.steps }

// Stopped reports whether the meter has refused anything.
func (m *Meter) Stopped() bool { return m.err != nil }

func (m *Meter) look() {
	switch {
	case m.err != nil:
	case m.bytes > MaxBytes:
		m.err = ErrTooManyBytes
	case m.steps > MaxSteps:
		m.err = ErrTooManySteps
	case m.ctx.Err() != nil:
		m.err = m.ctx.Err()
	case time.Since(m.began) > longestStay && giveUp(m.ctx):
		m.err = ErrBusy
	case m.steps > m.lane.steps || m.bytes > m.lane.bytes:
		m.moveOn()
	}
	m.nextLook = min(m.steps+stepsPerLook, m.lane.steps+1)
}

// moveOn changes lanes without losing the work so far, if there is a free place.
func (m *Meter) moveOn() {
	next := m.nextLane()
	if !next.tryEnter() {
		m.err = errOutgrown
		m.outgrewTo = next
		return
	}
	m.lane.leave()
	m.lane = next
}

// nextLane is the first lane after the present one that allows what has been counted. The last allows all.
func (m *Meter) nextLane() *lane {
	next := &lanes[m.lane.number+1]
	for m.steps > next.steps || m.bytes > next.bytes {
		next = &lanes[next.number+1]
	}
	return next
}
