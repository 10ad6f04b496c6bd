package ledger

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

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

// presizeArrays has a connection make room for a bytea[] at once. Growing its buffer element by element
// would be a tenth of all that a replica allocates.
func presizeArrays(_ context.Context, conn *pgx.Conn) error {
	t, _ := conn.TypeMap().TypeForOID(pgtype.ByteaArrayOID)
	conn.TypeMap().RegisterType(&pgtype.Type{Name: t.Name, OID: t.OID, Codec: presizingCodec{t.Codec}})
	return nil
}

type presizingCodec struct{ pgtype.Codec }

func (c presizingCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if list, ok := value.([][]byte); ok {
		return presizingPlan{c.Codec.PlanEncode(m, oid, format, pgtype.FlatArray[[]byte](list))}
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

type presizingPlan struct{ pgtype.EncodePlan }

func (p presizingPlan) Encode(value any, buf []byte) ([]byte, error) {
	const header, prefix = 20, 4
	list, size := value.([][]byte), header
	for _, element := range list {
		size += prefix + len(element)
	}
	return p.EncodePlan.Encode(pgtype.FlatArray[[]byte](list), slices.Grow(buf, size))
}
