package memory

import "context"

// Units of room.
const (
	KiB = 1 << 10
	MiB = 1 << 20
)

// Small is the cost up to which a thing takes no room of its own. Calls and turns are bounded in
// number, so ordinary payments never queue behind large ones.
const Small = 64 * KiB

// What each part of a JSON text costs beside its bytes, as Go values and again as Rego terms.
const (
	ObjectCost = 560
	ArrayCost  = 160
	ValueCost  = 112
	// TextCost is for each byte: the decoder's buffer, as it grows, and the strings made from it.
	TextCost = 3
)

// JSONCost is about the most memory that a JSON text takes once it is parsed. It allocates nothing,
// and the text need not be valid.
func JSONCost(text []byte) int {
	cost := TextCost * len(text)
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{':
			cost += ObjectCost
		case c == '[':
			cost += ArrayCost
		case c == ',', c == ':':
			cost += ValueCost
		}
	}
	return cost
}

// parsing belongs to the process, as its cores and its memory do.
var parsing = NewPool(80*MiB, 1)

// Parsing waits for room to parse something and work on it. Its holder waits for no network and no
// database, so the wait is short.
func Parsing(ctx context.Context, owner string, cost int) (*Hold, error) {
	if cost <= Small {
		return nil, nil
	}
	return parsing.Take(ctx, owner, cost)
}
