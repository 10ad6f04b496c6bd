package outbox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
)

// The limits on one entry.
const (
	maxEntryBytes = 1 << 20
	maxFields     = 32
	maxItems      = 2 * topology.MaxSlots
)

var (
	// absent is how Python, JSON and JavaScript spell a missing value once it has been made a string.
	absent = []string{"", "None", "null", "undefined"}
	// jsonFields hold JSON. All the others are names.
	jsonFields = []string{"payload", "cost", "items"}
	// sharedItemFields may be on an entry that has items, and then hold for each item that lacks them.
	sharedItemFields = []string{"type", "to_agent"}
	// ownItemFields would count several times if they were shared.
	ownItemFields = []string{"payload", "cost", "outcome", "slot", "estimate"}
)

// entry is what an agent has added to its outbox.
type entry struct {
	// id is the one that Redis gave it.
	id string
	// pairs holds each field's name and then its value.
	pairs []string
	// cut says that the entry is too large, and that pairs has only its short fields.
	cut bool
}

// fields is an envelope as exchange.ReadEnvelope takes it.
type fields = map[string]any

// field gives a field's first value, unchecked.
func (e entry) field(name string) string {
	for pair := range slices.Chunk(e.pairs, 2) {
		if pair[0] == name && !slices.Contains(absent, pair[1]) {
			return pair[1]
		}
	}
	return ""
}

// envelopes gives the envelopes of the entry's one Send, or a refusal. A heartbeat about no run has none.
func (e entry) envelopes(from sender) ([]exchange.Envelope, error) {
	switch {
	case e.cut:
		return nil, refusal.New(refusal.Invalid, run.TooLarge, "an entry may have %d fields and %d KiB, and this has more", maxFields, maxEntryBytes>>10)
	case e.answersNotice():
		return nil, refusal.New(refusal.Precondition, run.BadBasis, "a notice takes no answer; send again with the parent_id of the first try, and a msg_id of your own")
	case e.field("swarm_id") == "" && e.field("type") == exchange.Heartbeat:
		return nil, nil
	}
	shared, err := e.read()
	if err != nil {
		return nil, err
	}
	if e.field("swarm_id") == "" {
		return nil, refusal.InvalidField("swarm_id", "it is required; give the run's id, and write each field of the envelope as a field of the entry")
	}
	// Without a key, an entry that is tried twice could be admitted twice.
	shared["msg_id"] = cmp.Or(e.field("msg_id"), e.id)
	// Any other from_agent is left for the run to refuse, and to record.
	if cmp.Or(e.field("from_agent"), from.name) == from.name {
		shared["from_agent"] = from.id
	}
	if items := e.field("items"); items != "" {
		delete(shared, "items")
		return readItems(items, shared)
	}
	envelope, err := exchange.ReadEnvelope(shared)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, refusal.InvalidRequest, "%v", err)
	}
	return []exchange.Envelope{envelope}, nil
}

// read gives the fields that have a value.
func (e entry) read() (fields, error) {
	all := fields{}
	for pair := range slices.Chunk(e.pairs, 2) {
		name, value := pair[0], pair[1]
		if err := refusal.CheckName("a field's name", name); err != nil {
			return nil, err
		}
		if name == "timestamp" || slices.Contains(absent, value) {
			continue
		}
		if _, repeated := all[name]; repeated {
			return nil, refusal.InvalidField(name, "the entry has it twice")
		}
		if err := checkValue(name, value); err != nil {
			return nil, err
		}
		all[name] = value
	}
	return all, nil
}

// checkValue bounds a name, and knows the usual ways of failing to write JSON.
func checkValue(name, value string) error {
	switch {
	case !slices.Contains(jsonFields, name):
		return refusal.CheckName(name, value)
	case strings.HasPrefix(value, "[object "):
		return refusal.InvalidField(name, "it is a JavaScript object that was made a string; write it with JSON.stringify")
	case strings.HasPrefix(value, "{'"), strings.HasPrefix(value, "[{'"), strings.HasPrefix(value, "b'"):
		return refusal.InvalidField(name, "it is a Python value that was made a string; write it with json.dumps")
	}
	return nil
}

// readItems makes an envelope of each item in a JSON array.
func readItems(text string, shared fields) ([]exchange.Envelope, error) {
	for _, name := range ownItemFields {
		if shared[name] != nil {
			return nil, refusal.InvalidField(name, "the entry has items, so it belongs in one of them")
		}
	}
	value, err := action.Decode([]byte(text))
	if err != nil {
		return nil, refusal.InvalidField("items", "%v", err)
	}
	items, _ := value.([]any)
	if len(items) == 0 || len(items) > maxItems {
		return nil, refusal.InvalidField("items", "it must be a JSON array of 1 to %d objects", maxItems)
	}
	envelopes := make([]exchange.Envelope, len(items))
	for i, item := range items {
		own, isObject := item.(fields)
		if !isObject {
			return nil, refusal.InvalidField(fmt.Sprint("items.", i), "it must be a JSON object")
		}
		envelopes[i], err = readItem(own, shared)
		if err != nil {
			return nil, refusal.InvalidField(fmt.Sprint("items.", i), "%v", err)
		}
	}
	return envelopes, nil
}

func readItem(own, shared fields) (exchange.Envelope, error) {
	allowed := slices.Concat(sharedItemFields, ownItemFields)
	merged := maps.Clone(shared)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if !slices.Contains(allowed, name) {
			return exchange.Envelope{}, fmt.Errorf("%.64s: an item may have only %s", name, strings.Join(allowed, ", "))
		}
		if own[name] != nil {
			merged[name] = own[name]
		}
	}
	return exchange.ReadEnvelope(merged)
}
