package ledger

import (
	"context"
	"encoding/binary"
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

// packArrays has a connection write the arrays that make up most of a batch in one go. Left to itself,
// pgx boxes each element and grows its buffer many times.
func packArrays(_ context.Context, conn *pgx.Conn) error {
	pack(conn.TypeMap(), pgtype.TextArrayOID, pgtype.TextOID, func(string) bool { return false })
	pack(conn.TypeMap(), pgtype.ByteaArrayOID, pgtype.ByteaOID, func(b []byte) bool { return b == nil })
	return nil
}

func pack[Element string | []byte](types *pgtype.Map, arrayOID, elementOID uint32, isNull func(Element) bool) {
	t, _ := types.TypeForOID(arrayOID)
	types.RegisterType(&pgtype.Type{Name: t.Name, OID: t.OID, Codec: packer[Element]{t.Codec, elementOID, isNull}})
}

type packer[Element string | []byte] struct {
	pgtype.Codec
	oid    uint32
	isNull func(Element) bool
}

func (p packer[Element]) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.([]Element); ok && format == pgtype.BinaryFormatCode {
		return p
	}
	return p.Codec.PlanEncode(m, oid, format, value)
}

// Encode writes what Postgres's array_recv reads.
func (p packer[Element]) Encode(value any, buf []byte) ([]byte, error) {
	const dimensions, mayHaveNulls, lowerBound, null = 1, 1, 1, 1<<32 - 1
	list := value.([]Element)
	header := [...]uint32{dimensions, mayHaveNulls, p.oid, uint32(len(list)), lowerBound}
	size := 4 * (len(header) + len(list))
	for _, element := range list {
		size += len(element)
	}
	buf = slices.Grow(buf, size)
	for _, word := range header {
		buf = binary.BigEndian.AppendUint32(buf, word)
	}
	for _, element := range list {
		length := uint32(len(element))
		if p.isNull(element) {
			length = null
		}
		buf = append(binary.BigEndian.AppendUint32(buf, length), element...)
	}
	return buf, nil
}
