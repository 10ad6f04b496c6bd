package outbox

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
)

// The types of notice. No message of a run has them.
const (
	typeRefusal = "refusal"
	typeSkipped = "skipped"
)

// An agent may answer whatever reaches its inbox. It is told once that a notice takes no answer, and its
// answer to that is dropped. The msg_id of a notice says which of the two it is.
const (
	noticePrefix     = "notice:"
	lastNoticePrefix = noticePrefix + "last:"
)

// maxMessage bounds a refusal's message, in bytes.
const maxMessage = 1024

// notice tells a sender that an entry was not admitted as it was sent. It is the payload of an envelope.
type notice struct {
	kind string

	Entry   string       `json:"entry"`
	Code    refusal.Code `json:"code,omitempty"`
	Message string       `json:"message,omitempty"`
	Skipped []run.Skip   `json:"skipped,omitempty"`
}

// refusalNotice gives the notice for a refusal that is for good. Any other error passes through.
func refusalNotice(err error) (*notice, error) {
	refused := refusal.Of(err)
	if refused == nil || !isForGood(refused) {
		return nil, err
	}
	return &notice{kind: typeRefusal, Code: refused.Code, Message: clip(refused.Message, maxMessage)}, nil
}

// isForGood tells a verdict on the entry from one on the moment: load, an outage, a freeze, or a bundle
// that lacks the sender.
func isForGood(refused *refusal.Error) bool {
	switch refused.Kind {
	case refusal.Invalid, refusal.Forbidden, refusal.NotFound, refusal.Exists, refusal.Precondition:
		return refused.Code != refusal.Code(authority.Frozen)
	default:
		return false
	}
}

// skipNotice is nil if every slot was admitted.
func skipNotice(skipped []run.Skip) *notice {
	if len(skipped) == 0 {
		return nil
	}
	return &notice{kind: typeSkipped, Skipped: skipped}
}

// pairs gives the notice about an entry with the fields of any envelope, so that a consumer can parse it.
func (n notice) pairs(to string, about entry, now time.Time) []string {
	n.Entry = about.id
	payload, _ := json.Marshal(n) // strings and numbers
	prefix := noticePrefix
	if about.answersNotice() {
		prefix = lastNoticePrefix
	}
	return []string{
		"msg_id", prefix + about.id,
		"parent_id", clip(cmp.Or(about.field("msg_id"), about.id), refusal.MaxName),
		"swarm_id", clip(about.field("swarm_id"), refusal.MaxName),
		"from_agent", "remit",
		"to_agent", to,
		"type", n.kind,
		"timestamp", now.UTC().Format(time.RFC3339Nano),
		"payload", string(payload),
		"cost", "{}",
	}
}

// isEcho reports whether answering the entry could go on for ever.
func (e entry) isEcho() bool {
	kind := e.field("type")
	return kind == typeRefusal || kind == typeSkipped ||
		strings.HasPrefix(e.field("msg_id"), lastNoticePrefix) || strings.HasPrefix(e.field("parent_id"), lastNoticePrefix)
}

func (e entry) answersNotice() bool {
	return strings.HasPrefix(e.field("msg_id"), noticePrefix) || strings.HasPrefix(e.field("parent_id"), noticePrefix)
}

// clip makes a sender's text short and valid, since a client that decodes replies fails on other bytes.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "?")
}
