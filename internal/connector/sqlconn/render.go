package sqlconn

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// readRows is how many rows a read-only call may return, unless it says otherwise.
const readRows = 1000

type keys struct {
	SQL  string      `yaml:"sql"`
	Args expr.Source `yaml:"args"`
	Rows *rowBounds  `yaml:"rows" only:"call" elsewhere:"this is a key for a Postgres target"`
}

// rowBounds bounds the rows that a statement may touch.
type rowBounds struct {
	Min *int64 `yaml:"min"`
	Max *int64 `yaml:"max"`
}

func (k *keys) Compile(c connector.Compiler) connector.Template {
	if k.SQL == "" {
		c.Errorf("", "sql is required")
	}
	statement := Request{SQL: k.SQL}
	switch c.Role() {
	case connector.Call:
		statement.MinRows = 1
		statement.MaxRows = 1
	case connector.ReadOnlyCall:
		statement.MaxRows = readRows
	default:
		statement.MaxRows = connector.MaxRecords
	}
	if k.Rows != nil {
		statement.MinRows = *cmp.Or(k.Rows.Min, &statement.MinRows)
		statement.MaxRows = *cmp.Or(k.Rows.Max, &statement.MaxRows)
	}
	if statement.MaxRows < max(statement.MinRows, 1) {
		c.Errorf("rows", "max is %d, but must be at least 1 and at least min", statement.MaxRows)
	}
	return &template{statement: statement, args: c.Expr("args", k.Args, policy.KindArray)}
}

type template struct {
	statement Request
	args      *expr.Expr
}

func (t *template) Render(ctx context.Context, scope *policy.Scope) (connector.Request, error) {
	req := t.statement
	if t.args == nil {
		return &req, nil
	}
	value, _, err := connector.Body(ctx, t.args, scope)
	if err != nil {
		return nil, err
	}
	args, ok := value.([]any)
	if !ok {
		return nil, t.args.Fail(expr.Not("a list"))
	}
	for _, arg := range args {
		req.Args = append(req.Args, canonical.Encode(arg))
	}
	return &req, nil
}

// Request is one statement. Read runs it in a read-only transaction.
type Request struct {
	SQL string `json:"sql"`
	// Args are bound to $1, $2 and so on.
	Args []json.RawMessage `json:"args,omitempty"`
	// Send commits, and Read answers, only if the statement touched MinRows to MaxRows rows.
	MinRows int64 `json:"min_rows"`
	MaxRows int64 `json:"max_rows"`
}

// Describe implements connector.Request.
func (r *Request) Describe() (operation, body string) {
	args := make([]string, len(r.Args))
	for i, arg := range r.Args {
		args[i] = string(arg)
	}
	return r.SQL, "[" + strings.Join(args, ", ") + "]"
}
