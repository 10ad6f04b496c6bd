package intent

import (
	"fmt"
	"slices"
)

// CheckInvariants names the first invariant that the intent breaks, or returns nil. They hold after
// every change. The transcripts and the simulation check them; the server does not.
func (in *Intent) CheckInvariants() error {
	for _, invariant := range slices.Concat(in.stateInvariants(), in.attemptInvariants()) {
		if !invariant.holds {
			return fmt.Errorf("intent %s, which is %s, breaks an invariant: %s", in.ID, in.State, invariant.says)
		}
	}
	return nil
}

type invariant struct {
	says  string
	holds bool
}

func implies(condition, consequence bool) bool { return !condition || consequence }

func (in *Intent) stateInvariants() []invariant {
	approvers := map[string]bool{}
	for _, a := range in.Approvals {
		approvers[a.By.ID] = true
	}
	final := in.State.Final()
	return []invariant{{
		"a waiting intent has a deadline, unless it is approved and waits for earlier members of a sequence",
		implies(in.State.Waiting(), !in.Deadline.IsZero() || (in.State == Approved && in.awaitsEarlierSteps())),
	}, {
		"only a SUCCEEDED intent is undone, or has had keys freed",
		implies(in.Undo != nil || in.FreedKeys != nil, in.State == Succeeded),
	}, {
		"a final intent has no deadline, hold, backoff or polling",
		implies(final, in.Deadline.IsZero() && in.HoldReason == nil && in.RetryAt.IsZero() && !in.LastReadbackEmpty && in.Polls == 0),
	}, {
		"a DUPLICATE, and no other intent, names the one that it duplicates",
		(in.State == Duplicate) == (in.DuplicateOf != ""),
	}, {
		"nobody has approved twice",
		len(approvers) == len(in.Approvals),
	}, {
		"the target has accepted a PROCESSING intent",
		implies(in.State == Processing, in.TargetAccepted),
	}, {
		"a FAILED intent has no open attempt, unless the target had accepted it",
		implies(in.State == Failed, !in.anyOpen() || in.TargetAccepted),
	}, {
		"an UNKNOWN intent with an open attempt first of all warns that it may have acted",
		implies(in.State == Unknown && in.anyOpen(), len(in.Reasons) > 0 && in.Reasons[0].Code == OutcomeNotKnown),
	}, {
		"only a restored intent has a state to resume, and that is a waiting state",
		implies(in.ResumeState != "", !in.RestoredAt.IsZero() && in.ResumeState.Waiting()),
	}, {
		"only a recovered intent has other actions",
		implies(len(in.OtherActions) > 0, in.Recovered),
	}, {
		"an erased intent is final and has no content",
		implies(in.ReceiptsAtErasure > 0, final && in.Content == nil),
	}}
}

func (in *Intent) attemptInvariants() []invariant {
	attempted := len(in.Attempts) > 0
	list := []invariant{{
		"an intent has attempts just if it is EXECUTING, or in a state that follows from that",
		attempted == slices.Contains([]State{Executing, Processing, Unknown, Escalated, Succeeded, Failed}, in.State),
	}, {
		"an intent has attempts just if its first attempt or a restore has worked out its charges",
		attempted == (in.ChargedGrants != nil || in.ResumeState != "" || in.Recovered),
	}, {
		"grants are charged only once somebody has asked for execution",
		implies(in.ChargedGrants != nil, in.Executor != nil),
	}, {
		"without an attempt, nothing is known of the target and nothing is said about a retry",
		implies(!attempted, !in.TargetAccepted && in.LastReadback == "" && in.NoRetryReasons == nil && in.RetryAt.IsZero()),
	}, {
		"LastReadbackEmpty is set only if the last readback found nothing",
		implies(in.LastReadbackEmpty, in.LastReadback == FoundNothing),
	}, {
		"there is something to poll only while the target has work that it accepted",
		implies(in.Poll != "", in.TargetAccepted && !in.State.Final()),
	}, {
		"only a restore leaves a fence above the latest attempt",
		implies(in.FencedThrough > in.LatestAttempt(), !in.RestoredAt.IsZero()),
	}}
	previous := 0
	for _, a := range in.Attempts {
		list = append(list,
			invariant{"the numbers of attempts rise", a.Number > previous},
			invariant{"an attempt keeps its token just until its outcome is recorded", (a.Token != "") == (a.Outcome == "")},
			invariant{"an attempt that a fence closed lies under the fence", implies(a.ClosedBy == ByFence, a.Number <= in.FencedThrough)},
			invariant{"a throttled attempt did not act", implies(a.Throttled, a.Outcome == OutcomeRetry)},
		)
		previous = a.Number
	}
	return list
}
