package kinds

import (
	"fmt"
	"reflect"

	"github.com/remit/remit/internal/connector"
)

// PinnedKey gives the key that an intent stores a call under. It refuses a call that could not be read
// back and shown to an approver.
func PinnedKey(call connector.Request) (string, error) {
	for _, kind := range All {
		if reflect.TypeOf(kind.NewRequest()) != reflect.TypeOf(call) {
			continue
		}
		if operation, _ := call.Describe(); operation == "" {
			return "", fmt.Errorf("the call to %s does not say what it does, so nobody could approve it", kind.Traits().Noun)
		}
		return kind.Traits().PinnedKey, nil
	}
	return "", fmt.Errorf("a %T is the call of no listed kind of target", call)
}

// NewRequest returns an empty request of the kind whose calls are stored under a key.
func NewRequest(pinnedKey string) (connector.Request, error) {
	for _, kind := range All {
		if kind.Traits().PinnedKey == pinnedKey {
			return kind.NewRequest(), nil
		}
	}
	return nil, fmt.Errorf("the call is for a kind of target, %q, that this release does not know", pinnedKey)
}
