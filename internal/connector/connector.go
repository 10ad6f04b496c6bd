package connector

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/remit/remit/internal/intent"
)

// MaxReplyBytes bounds one reply, or one page of a readback.
const MaxReplyBytes = 4 << 20

// MaxRecords bounds one inventory, which is compared in memory.
const MaxRecords = 1_000_000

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
	// Principal is the intent's proposer. It is empty for a request that belongs to no intent.
	Principal string
	// ProposedAt is when the intent was proposed, which tells what session its call was meant for.
	ProposedAt time.Time
	// Notify, unless nil, takes what the target says while it works on an attempt. It never blocks.
	Notify func(Notice)
}

// Notice is a word from a target that is still working. It is passed on, and never stored.
type Notice struct {
	// Kind is NoticeProgress or NoticeLog.
	Kind string
	// Params are those of MCP's notification of that kind, without a progress token or a credential.
	Params json.RawMessage
}

// The kinds of notice.
const (
	NoticeProgress = "progress"
	NoticeLog      = "log"
)

// Reply is a target's answer, and what it means unless the action says otherwise.
type Reply struct {
	intent.Reply
	// Answered is true when the target's whole answer arrived, so that an action's expressions may read it.
	Answered bool
	// Headers has lower-case names.
	Headers map[string]string
	// Links maps each relation of a Link header to its URL.
	Links map[string]string
	// Meta is the _meta of a tool's result, if it had one.
	Meta json.RawMessage
	// Recipients says what became of a Mail for each address that the server gave its own answer for.
	// The reply itself stands for the others.
	Recipients map[string]intent.Reply

	origin *origin
}

// MarkLapsed notes that the target turned down a token which will be renewed. An answer that is not
// a plain refusal keeps its outcome.
func (r *Reply) MarkLapsed() {
	if r.Outcome == intent.OutcomeRefused {
		r.Outcome = intent.OutcomeRetry
		r.TokenLapsed = true
	}
}
