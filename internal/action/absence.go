package action

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// absence compiles a condition under which an answer is the target's word that something is not there.
func (c *compiler) absence(key string, source Source) *expr.Expr {
	condition := c.expr(key, source, c.scope.with(nameResponse, responseShape), policy.KindBoolean)
	if condition == nil {
		return nil
	}
	fields, whole := condition.Fields(nameResponse)
	switch {
	case !whole && len(fields) == 0:
		c.Errorf(key, "this does not read response, so it would not be the target's word")
	case !whole && !slices.ContainsFunc(fields, func(field string) bool { return field != "status" }):
		c.Warnf(key, "this tests only the status, and a proxy or a wrong path answers 404 too; also test something in the body or the headers that only the target says")
	}
	return condition
}

// mayTellOfAbsence leaves out the answers of a target that is in trouble, or that did not let Remit look.
func mayTellOfAbsence(reply connector.Reply) bool {
	const noStatus = 0
	return slices.Contains([]int{noStatus, http.StatusBadRequest, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity}, reply.Status)
}

// saysSo evaluates a condition of absence, which may be nil.
func saysSo(ctx context.Context, condition *expr.Expr, reply connector.Reply, page *policy.Scope) (bool, error) {
	if condition == nil {
		return false, nil
	}
	holds, err := condition.Holds(ctx, page)
	if holds && reply.Links["next"] != "" {
		return false, fmt.Errorf("%s holds, but the answer goes on to another page", condition.Key)
	}
	return holds, err
}
