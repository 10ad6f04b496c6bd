package run

import (
	"errors"
	"fmt"
	"time"
)

// Code is the stable name of a reason to refuse.
type Code string

// The codes.
const (
	NotOwner        Code = "NOT_OWNER"
	WrongSender     Code = "WRONG_SENDER"
	UnknownTask     Code = "UNKNOWN_TASK"
	UnknownSlot     Code = "UNKNOWN_SLOT"
	UnknownRoute    Code = "UNKNOWN_ROUTE"
	UnknownEdge     Code = "UNKNOWN_EDGE"
	NoEdge          Code = "NO_EDGE"
	BadItem         Code = "BAD_ITEM"
	BadSchema       Code = "BAD_SCHEMA"
	TooLarge        Code = "TOO_LARGE"
	TaskDormant     Code = "TASK_DORMANT"
	MissingInput    Code = "MISSING_INPUT"
	BadBasis        Code = "BAD_BASIS"
	StaleBasis      Code = "STALE_BASIS"
	AlreadyDone     Code = "ALREADY_DONE"
	TooLate         Code = "TOO_LATE"
	NothingToRevise Code = "NOTHING_TO_REVISE"
	RoundsExhausted Code = "ROUNDS_EXHAUSTED"
	WavesExhausted  Code = "WAVES_EXHAUSTED"
	IsEffect        Code = "TASK_IS_EFFECT"
	RouteError      Code = "ROUTE_ERROR"
	LimitReached    Code = "LIMIT_REACHED"
	RunClosed       Code = "RUN_CLOSED"
	KeyReused       Code = "IDEMPOTENCY_KEY_REUSED"
)

// A run records this many refusals of one principal, and of all. Later ones are refused all the same.
const (
	maxRefusalsEach = 25
	maxRefusals     = 1000
)

// Refusal is why a request was not admitted.
type Refusal struct {
	Code Code `json:"code"`
	// Task is set if the request named one that exists.
	Task string `json:"task,omitempty"`
	// Message goes to the caller alone. It can quote the request, and every participant sees the
	// run's refusals, so recording it would open a path that no edge allows.
	Message string `json:"-"`
}

func (r *Refusal) Error() string { return r.Message }

func refuse(code Code, format string, args ...any) error {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Refuse records a refusal, within the bounds, and returns it. Any other error passes through.
func (r *Run) Refuse(by, task string, now time.Time, err error) error {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return err
	}
	if r.Plan.Node(task) != nil {
		refusal.Task = task
	}
	theirs := 0
	for _, e := range r.refusals {
		if e.By == by {
			theirs++
		}
	}
	if theirs < maxRefusalsEach && len(r.refusals) < maxRefusals {
		r.Apply(Event{At: r.clock(now), By: by, Refused: &Refusal{Code: refusal.Code, Task: refusal.Task}})
	}
	return refusal
}
