package sqlconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/memory"
)

// None of these can end a transaction block; a procedure that tries gets an error.
var allowedStart = regexp.MustCompile(`^(?i:SELECT|INSERT|UPDATE|DELETE|MERGE|WITH|VALUES|CALL)\b`)

// statementOf looks only at the first word: Postgres itself refuses to prepare a second statement.
func statementOf(rendered connector.Request) (*Request, error) {
	req, ok := rendered.(*Request)
	if !ok {
		return nil, fmt.Errorf("%w: it is not an SQL request", connector.ErrBadRequest)
	}
	if !allowedStart.MatchString(skipLeading(req.SQL)) || strings.Contains(req.SQL, "\x00") {
		return nil, fmt.Errorf("%w: sql must be one SELECT, INSERT, UPDATE, DELETE, MERGE, WITH, VALUES or CALL", connector.ErrBadRequest)
	}
	return req, nil
}

// skipLeading drops space, brackets and comments as Postgres reads them: /* */ nests.
func skipLeading(sql string) string {
	for depth := 0; sql != ""; {
		switch {
		case strings.HasPrefix(sql, "/*"):
			depth++
			sql = sql[2:]
		case depth > 0 && strings.HasPrefix(sql, "*/"):
			depth = depth - 1
			sql = sql[2:]
		case depth > 0 || strings.IndexByte(" \t\r\n\f(", sql[0]) >= 0:
			sql = sql[1:]
		case strings.HasPrefix(sql, "--"):
			sql = sql[strings.IndexAny(sql+"\n", "\r\n"):]
		default:
			return sql
		}
	}
	return ""
}

// run gives the reply's body, and how many rows the statement touched or selected.
func (tx *transaction) run(ctx context.Context, req *Request) (body json.RawMessage, count int64, err error) {
	body, count, err = tx.execute(ctx, req)
	if _, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		err = connector.ErrTooLarge
	}
	if isFinal(err) || errors.Is(err, connector.ErrTooLarge) {
		err = refusal{err}
	}
	return body, count, err
}

func (tx *transaction) execute(ctx context.Context, req *Request) (json.RawMessage, int64, error) {
	statement, err := tx.wire().Prepare(ctx, "", req.SQL, nil)
	if err != nil {
		return nil, 0, err
	}
	args, err := encodeArgs(req.Args, statement.ParamOIDs)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", connector.ErrBadRequest, err)
	}
	result := tx.wire().ExecPrepared(ctx, "", args, nil, nil)
	rows, rowsErr := encodeRows(ctx, result, tx.conn.Conn().TypeMap())
	tag, err := result.Close()
	if err := errors.Join(rowsErr, err); err != nil {
		return nil, 0, err
	}
	return fmt.Appendf(nil, `{"rows":[%s],"row_count":%d}`, rows, tag.RowsAffected()), tag.RowsAffected(), nil
}

func encodeRows(ctx context.Context, result *pgconn.ResultReader, types *pgtype.Map) ([]byte, error) {
	var rows []byte
	for result.NextRow() {
		row := map[string]json.RawMessage{}
		for i, field := range result.FieldDescriptions() {
			row[field.Name] = encodeValue(result.Values()[i], field.DataTypeOID, types)
		}
		encoded, err := json.Marshal(row)
		if err != nil {
			return nil, refusal{err}
		}
		if rows != nil {
			rows = append(rows, ',')
		}
		rows = append(rows, encoded...)
		if len(rows) > connector.MaxReplyBytes {
			return nil, connector.ErrTooLarge
		}
		// The rows are copied once more, into the body.
		if err := memory.Expect(ctx, 2*len(rows), 2*connector.MaxReplyBytes); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
