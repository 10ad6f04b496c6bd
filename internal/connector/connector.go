// Package connector is the contract between the kernel and the code that moves bytes to a target.
// Each kind of target has a folder below this one.
package connector

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/remit/remit/internal/intent"
)

// MaxReplyBytes bounds one reply, or one page of a readback.
const MaxReplyBytes = 4 << 20

// Window is how much of a reply a connection takes in before the reply is read.
const Window = 128 << 10

// ErrMoved says that a target's address is no longer the one that an intent pinned.
var ErrMoved = errors.New("the target's address has changed since the intent was proposed")

// Connector talks to one target. It is safe for concurrent use, connects lazily, never retries and
// never follows a redirect. Nothing that it returns holds a credential, but for Reply.Verbatim.
// Before it reads a large reply it calls memory.Expect.
type Connector interface {
	// Address is where the target is now, after substitution and without credentials.
	Address() (string, error)
	// Send makes one attempt, and writes nothing once ctx is done. Reply.Outcome is OutcomeRetry or
	// OutcomeRefused only when it is certain that this attempt did not act.
	Send(ctx context.Context, env Envelope, req Request) Reply
	// Read asks without changing anything: one page of a readback or an inventory, or one fact.
	// It returns an error unless the target gave a whole and successful answer.
	Read(ctx context.Context, env Envelope, req Request) (Reply, error)
	// Fence returns nil once the target refuses every attempt of the intent up to env.Attempt.
	Fence(ctx context.Context, env Envelope, req Request) error
	Close()
}

// Envelope says whom a request is for. It is all that may differ between attempts.
type Envelope struct {
	IntentID string
	Action   string
	// Attempt counts from 1. It is zero for Read.
	Attempt int
	// Address is the pinned address. If the target is elsewhere now, nothing is sent: Send gives
	// OutcomeRefused, and Read and Fence give ErrMoved. Empty means wherever the target is.
	Address string
}

// Request is a rendered message, without credentials. An intent pins its JSON form.
// At most one field is set; none for the readback and fence of a Postgres target, which use its marker.
type Request struct {
	HTTP *HTTPRequest `json:"http,omitempty"`
	SQL  *SQLRequest  `json:"sql,omitempty"`
	GRPC *GRPCRequest `json:"grpc,omitempty"`
	MCP  *MCPRequest  `json:"mcp,omitempty"`
}

// HTTPRequest is a request to an HTTP target.
type HTTPRequest struct {
	Method string `json:"method"`
	// Path is escaped, has the query, and is appended to the target's URL. For Read it may also be
	// an absolute URL, which must lie on the target.
	Path        string `json:"path"`
	ContentType string `json:"content_type,omitempty"`
	Body        string `json:"body,omitempty"`
}

// SQLRequest is one statement for a Postgres target. Read runs it in a read-only transaction.
type SQLRequest struct {
	SQL string `json:"sql"`
	// Args are bound to $1, $2 and so on.
	Args []json.RawMessage `json:"args,omitempty"`
	// Send commits, and Read answers, only if the statement touched MinRows to MaxRows rows.
	MinRows int64 `json:"min_rows"`
	MaxRows int64 `json:"max_rows"`
}

// GRPCRequest is a request to a user's TargetService.
type GRPCRequest struct {
	// Payload is a JSON object.
	Payload   string `json:"payload,omitempty"`
	PageToken string `json:"page_token,omitempty"`
}

// MCPRequest is a call of one tool of an MCP server.
type MCPRequest struct {
	Tool string `json:"tool"`
	// Arguments is a JSON object.
	Arguments string `json:"arguments"`
}

// Reply is a target's answer, and what it means unless the action says otherwise.
//
// The body of a Postgres target is {"rows": [...], "row_count": n}; its marker is read back as
// {"records": [that same object]} or {"records": []}. A gRPC target's readback is
// {"records": [...], "next_page_token": "..."}.
type Reply struct {
	intent.Reply
	// Answered is true when the target's whole answer arrived, so that an action's expressions may read it.
	Answered bool
	// Headers has lower-case names.
	Headers map[string]string
	// Links maps each relation of a Link header to its URL.
	Links map[string]string

	origin *origin
}
