package console

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

type cancellationData struct {
	*remitv1.ReviewRunResponse
	ID string
	// Run is nil for someone who may cancel it, and may not see it.
	Run *remitv1.GetRunResponse
}

// cancellable reports whether a cancellation would change a run. That of a done one ends its evidence.
func cancellable(state remitv1.RunState) bool {
	return state == remitv1.RunState_RUN_STATE_OPEN || state == remitv1.RunState_RUN_STATE_DONE
}

// cancellation is the question that comes before a run is cancelled.
func (c *console) cancellation(v *visit) (page, error) {
	id := v.PathValue("id")
	reviewed, err := c.review.ReviewRun(v.Context(), &remitv1.ReviewRunRequest{Run: id, PageSize: 1})
	if err != nil {
		return page{}, err
	}
	run, err := c.exchange.GetRun(v.Context(), &remitv1.GetRunRequest{Run: id})
	if err != nil && status.Code(err) != codes.NotFound {
		return page{}, err
	}
	return page{
		template: "run_cancel", Title: "Cancel a run", Section: "Runs", Source: runPath(id) + "/cancel", Every: often,
		Data: cancellationData{reviewed, id, run},
	}, nil
}

func (c *console) cancelRun(v *visit) (string, error) {
	reason, err := v.required("reason", "why it is cancelled")
	if err != nil {
		return "", err
	}
	id := v.PathValue("id")
	// CancelRun answers a repeat as it does the first, and would drop this reason in silence.
	before, err := c.review.ReviewRun(v.Context(), &remitv1.ReviewRunRequest{Run: id, PageSize: 1})
	if err != nil {
		return "", err
	}
	if before.GetState() == remitv1.RunState_RUN_STATE_CANCELLED {
		return "", conflict("it had been cancelled already, and stays so")
	}
	answer, err := c.exchange.CancelRun(v.Context(), &remitv1.CancelRunRequest{Run: id, Reason: reason})
	if err == nil && answer.GetState() != remitv1.RunState_RUN_STATE_CANCELLED {
		return "", conflict("the run had ended already, as %s, and stays so", strings.ToLower(runStateName(answer.GetState())))
	}
	return runPath(id), err
}
