package sqlconn

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// Values travel as text both ways, so that no number is ever rounded.

func encodeArgs(args []json.RawMessage, types []uint32) ([][]byte, error) {
	if len(args) != len(types) {
		return nil, fmt.Errorf("the statement has %d parameters, and args has %d", len(types), len(args))
	}
	encoded := make([][]byte, len(args))
	for i, arg := range args {
		if !json.Valid(arg) {
			return nil, fmt.Errorf("$%d is not JSON", i+1)
		}
		encoded[i] = bytes.TrimSpace(arg)
		if isJSON := types[i] == pgtype.JSONOID || types[i] == pgtype.JSONBOID; !isJSON || string(encoded[i]) == "null" {
			encoded[i] = encodeArg(encoded[i])
		}
	}
	return encoded, nil
}

// encodeArg takes valid JSON, and gives nil for NULL.
func encodeArg(arg json.RawMessage) []byte {
	switch arg[0] {
	case 'n':
		return nil
	case '"':
		var text string
		_ = json.Unmarshal(arg, &text)
		return []byte(text)
	case '[':
		return encodeArray(arg)
	}
	return arg
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func encodeArray(array json.RawMessage) []byte {
	var elements []json.RawMessage
	_ = json.Unmarshal(array, &elements)
	literals := make([]string, len(elements))
	for i, element := range elements {
		switch element[0] {
		case 'n':
			literals[i] = "NULL"
		case '[':
			literals[i] = string(encodeArray(element))
		default:
			literals[i] = `"` + elementEscaper.Replace(string(encodeArg(element))) + `"`
		}
	}
	return []byte("{" + strings.Join(literals, ",") + "}")
}

// encodeValue gives a column as JSON. A type with no JSON form of its own is a string.
func encodeValue(text []byte, oid uint32, types *pgtype.Map) json.RawMessage {
	if text == nil {
		return json.RawMessage("null")
	}
	plain := string(text)
	switch oid {
	case pgtype.BoolOID:
		return strconv.AppendBool(nil, plain == "t")
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, pgtype.JSONOID, pgtype.JSONBOID:
		if json.Valid(text) { // NaN and Infinity are not
			return json.RawMessage(plain)
		}
	case pgtype.TimestamptzOID:
		var at time.Time
		if types.Scan(oid, pgtype.TextFormatCode, text, &at) == nil {
			plain = at.UTC().Format(time.RFC3339Nano)
		}
	}
	quoted, _ := json.Marshal(plain) // a string always encodes
	return quoted
}
