package mcp

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// runReport is the part of a report that the tools for runs fill.
type runReport struct {
	place
	Ticket      string    `json:"ticket,omitempty"`
	OpenedAt    time.Time `json:"opened_at,omitzero"`
	Deadline    time.Time `json:"deadline,omitzero"`
	LeasedUntil time.Time `json:"leased_until,omitzero"`

	Inputs     []message           `json:"inputs,omitempty"`
	Merged     *structpb.ListValue `json:"merged,omitempty"`
	Incomplete bool                `json:"incomplete,omitempty"`
	Missing    []gap               `json:"missing,omitempty"`
	Skipped    []gap               `json:"skipped,omitempty"`
	Dropped    int                 `json:"dropped_by_merge,omitempty"`
	MaySend    *maySend            `json:"may_send,omitempty"`
	Effect     *effect             `json:"effect,omitempty"`
	// Evidence is by tool.
	Evidence map[string]handles `json:"evidence,omitempty"`

	Sent    []message `json:"sent,omitempty"`
	Message *message  `json:"message,omitempty"`
	bodyPage

	Parts  []part        `json:"topologies,omitempty"`
	Ready  []readyTask   `json:"ready,omitempty"`
	Tasks  []taskStatus  `json:"tasks,omitempty"`
	Routes []routeStatus `json:"routes,omitempty"`
}

// place names a run, and perhaps a task in it.
type place struct {
	Run      string `json:"run,omitempty"`
	Topology string `json:"topology,omitempty"`
	Subject  string `json:"subject,omitempty"`
	Task     string `json:"task,omitempty"`
	Slot     string `json:"slot,omitempty"`
}

type message struct {
	Handle     string           `json:"handle"`
	Role       string           `json:"role"`
	Task       string           `json:"task"`
	Slot       string           `json:"slot,omitempty"`
	To         string           `json:"to,omitempty"`
	ToSlot     string           `json:"to_slot,omitempty"`
	Author     string           `json:"author"`
	Outcome    string           `json:"outcome"`
	Incomplete bool             `json:"incomplete,omitempty"`
	Summary    *structpb.Struct `json:"summary,omitempty"`
	LeftOut    bool             `json:"summary_left_out,omitempty"`
	BodyBytes  int32            `json:"body_bytes,omitempty"`
}

func messageOf(m *remitv1.Message) message {
	return message{
		Handle: m.GetHandle(), Role: m.GetRole(), Task: m.GetTask(), Slot: m.GetSlot(), To: m.GetTo(), ToSlot: m.GetToSlot(),
		Author: m.GetAuthor(), Outcome: m.GetOutcome(), Incomplete: m.GetIncomplete(), Summary: m.GetSummary(), BodyBytes: m.GetBodyBytes(),
	}
}

// maxSummaryBytes bounds the summaries in one report. A run may hold far more than a model can read at once.
const maxSummaryBytes = 256 << 10

func inputsOf(messages []*remitv1.Message) (inputs []message) {
	size := 0
	for _, m := range messages {
		input := messageOf(m)
		size += proto.Size(input.Summary)
		if size > maxSummaryBytes && input.Summary != nil {
			input.Summary = nil
			input.LeftOut = true
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// gap is an input that is missing, or a slot that was skipped.
type gap struct {
	Task   string `json:"task"`
	Slot   string `json:"slot,omitempty"`
	Reason string `json:"reason"`
}

type absence interface {
	GetTask() string
	GetSlot() string
	GetReason() string
}

func gapsOf[A absence](absent []A) (gaps []gap) {
	for _, a := range absent {
		gaps = append(gaps, gap{Task: a.GetTask(), Slot: a.GetSlot(), Reason: a.GetReason()})
	}
	return gaps
}

// timeOf gives zero for a time that is not set, which a report then leaves out.
func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime().Truncate(time.Second)
}

func notRead(err error) report {
	return failed("Nothing could be read. The reasons say why.", err)
}

// unanswered reports the error of a call that changes something, with the advice for one that may have taken effect.
func unanswered(err error, ifInDoubt string) report {
	if client.AsCallError(err).Refused() {
		return notStarted(err)
	}
	return failed(ifInDoubt, err)
}
