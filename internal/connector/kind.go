package connector

import (
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/policy"
)

// Kind is a kind of target. It is a pointer to a struct that holds one target's keys, as a bundle gives
// them. Traits, NewKeys and NewRequest also work on the zero struct.
type Kind interface {
	Traits() Traits
	// NewKeys and NewRequest each return a pointer to an empty struct, to be decoded into.
	NewKeys() Keys
	NewRequest() Request

	// Check reports what is wrong with the target's keys, as far as that is known without its secrets.
	Check(at Place)
	// Review reports each promise of an action that this target could not keep. Its keys are the action's.
	Review(report Report, promises Promises)
	// Connect returns the connector of a target whose Kind is the receiver. It does no I/O.
	Connect(target Target, secrets Secrets) Connector
}

// Traits are what the rest of Remit must know about a kind. Only the names are required.
type Traits struct {
	// BundleKey is what a bundle declares such a target under, and PinnedKey what an intent stores its
	// call under. Neither can change after a release.
	BundleKey, PinnedKey string
	// Noun names the kind in messages, as in "an HTTP target". Takes may add which keys its requests take.
	Noun, Takes string

	// Marker says that the connector records each effect in the transaction that causes it. Every action
	// then has a readback and a fence, and declares neither. Both are the nil Request, and the readback
	// answers {"records": [...]}.
	Marker bool
	// ReadOnlyAsRead sends the call of a read-only action through Read, where the target refuses any write.
	ReadOnlyAsRead bool
	// Webhooks says that the target can receive them. Its Keys must then have path and json.
	Webhooks bool
	// Mail says that the target's connector sends a [Mail], and nothing else. No action can use it.
	Mail bool
	// ToolResults says that a reply's body is the result of an MCP tool, which an agent can be given as it is.
	ToolResults bool

	// NoReplies and NoStatus, if set, say why an action cannot have that section.
	NoReplies, NoStatus string
	// Record finds in the body of a call's reply what status judges. Nil means the whole body.
	Record func(body any) (any, error)

	// Listing is set if the kind itself says how a list is read.
	Listing *Listing
	// Next is the type of value that leads to a list's next page. Zero means a string.
	Next policy.Kind
	// Poll gives the request that reads a link from the answer to a call. It is nil if the kind has no links.
	Poll func(call Request, link string) (Request, error)
	// Partial reports a reply that is only a first page, where a fact would not see that. It may be nil.
	Partial func(Reply) bool
}

// SaysWhetherItActed is NoReplies for a kind whose replies leave nothing to interpret.
const SaysWhetherItActed = "replies is for HTTP and MCP targets; this one says itself whether it acted"

// Listing stands in for the keys records, more and next of a readback or an inventory.
type Listing struct {
	Records, More, Next expr.Source
	// Refusal is the message for an action that sets one of them.
	Refusal string
}

// Place is a key of a bundle, with its file and line.
type Place interface {
	// At follows a key. If that was left out, it stays where it is.
	At(key string) Place
	// Entries gives the mapping under a key, in the order that it was written in.
	Entries(key string) []Entry
	// Unreadable says that the value has been reported already, and was decoded as if left out.
	Unreadable() bool
	Errorf(format string, args ...any)
}

// Entry is one name of a mapping, with its text.
type Entry struct {
	Place
	Name, Text string
}

// Report takes problems. A key is a dotted path below what is being checked, which is itself the empty key.
type Report interface {
	Errorf(key, format string, args ...any)
}

// Promises are what an action relies on its target for when a reply is lost.
type Promises struct {
	// Target is the target's name.
	Target string
	// These are the keys of recovery that are set.
	Dedupe, Settle, Fence bool
	// CallLacksID and FenceLacksID say that the request is known not to carry the intent's id.
	CallLacksID, FenceLacksID bool
	// ReadbackNeedsID says that the readback looks for the intent's id.
	ReadbackNeedsID bool
}
