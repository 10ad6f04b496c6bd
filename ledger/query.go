package ledger

import (
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// query collects conditions and the values that are bound in a statement.
type query struct {
	conditions []string
	args       []any
}

// bind gives a piece of SQL in which each ? has become the next of the values.
func (q *query) bind(sql string, values ...any) string {
	bound := make([]byte, 0, len(sql)+2*len(values))
	for _, value := range values {
		before, after, _ := strings.Cut(sql, "?")
		q.args = append(q.args, value)
		sql = after
		bound = strconv.AppendInt(append(append(bound, before...), '$'), int64(len(q.args)), 10)
	}
	return string(append(bound, sql...))
}

func (q *query) and(condition string, values ...any) {
	q.conditions = append(q.conditions, q.bind(condition, values...))
}

func (q *query) where() string {
	if q.conditions == nil {
		return ""
	}
	return " WHERE " + strings.Join(q.conditions, " AND ")
}

// planned gives the arguments in a mode that plans for these very values: the best index depends on them.
func (q *query) planned() []any { return append([]any{pgx.QueryExecModeExec}, q.args...) }

// nested collects the conditions of a subquery, whose values join q's.
func (q *query) nested(restrict func(*query)) string {
	inner := query{args: q.args}
	restrict(&inner)
	q.args = inner.args
	return inner.where()
}

// column gathers one field of every row, as an argument for unnest.
func column[Row, Value any](rows []Row, get func(*Row) Value) []Value {
	values := make([]Value, len(rows))
	for i := range rows {
		values[i] = get(&rows[i])
	}
	return values
}

// field is column for rows that are pointers.
func field[Row, Value any](rows []*Row, get func(*Row) Value) []Value {
	return column(rows, func(row **Row) Value { return get(*row) })
}

// unnested is a subquery with a column for each of these types, from an array to be bound. In a select
// list unnest streams; after FROM it would first copy each array.
func unnested(types string) string {
	return `(SELECT unnest(?::` + strings.ReplaceAll(types, ", ", `[]), unnest(?::`) + `[]))`
}
