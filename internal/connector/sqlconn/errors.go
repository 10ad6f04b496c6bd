package sqlconn

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

const (
	undefinedTable       = "42P01"
	serializationFailure = "40001"
	tooManyConnections   = "53300"
	deadlock             = "40P01"
)

var (
	// Classes of SQLSTATE that the same statement would get again: bad data, a constraint, a missing
	// right or object, a limit, an exception that a function raised.
	finalClasses = []string{"0A", "21", "22", "23", "27", "2D", "2F", "3F", "42", "44", "54", "P0"}
	// Classes whose messages are about the statement or the connection, and quote no row.
	quotableClasses = []string{"08", "0A", "25", "28", "2D", "3D", "3F", "40", "42", "53", "55", "57"}
)

// errInDoubt marks the only failure after which the statement may have taken effect.
var errInDoubt = errors.New("COMMIT was sent and not confirmed")

var errFenced = errors.New("fenced")

// refusal marks a failure that another attempt would meet too.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func inClass(err error, classes []string) bool {
	return slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(code(err), class) })
}

func isFinal(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR" && inClass(err, finalClasses)
}

// explain is err with no credential and none of the target's data.
func explain(use *connector.Use, err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && !inClass(err, quotableClasses) {
		err = errors.New(strings.ReplaceAll(err.Error(), e.Error(), strings.TrimSpace("SQLSTATE "+e.Code+" "+e.ConstraintName)))
	}
	return use.Error(err)
}

func failure(use *connector.Use, err error) connector.Reply {
	if errors.Is(err, errInDoubt) {
		return connector.Unknown(explain(use, err).Error())
	}
	reply := connector.NotSent(err)
	reply.Message = "nothing was committed: " + explain(use, err).Error()
	reply.Answered = errors.Is(err, errFenced)
	if _, ok := errors.AsType[refusal](err); ok {
		reply.Outcome = intent.OutcomeRefused
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		body, _ := json.Marshal(map[string]map[string]string{"error": {"code": e.Code, "message": e.Message}}) // only strings
		reply.Body = use.Body(body)
	}
	return reply
}
