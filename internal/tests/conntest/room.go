package conntest

import (
	"context"
	"testing"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/memory"
)

// LargeReply is the length of a reply that needs room.
const LargeReply = 200 << 10

// ReadsOnlyWithRoom checks that read, which gets a reply of at least LargeReply bytes, does not take it in while
// the room for replies is full, and gets all of it once there is some.
func ReadsOnlyWithRoom(t *testing.T, read func(context.Context) (connector.Reply, error)) {
	t.Helper()
	_, other := memory.ForReply(t.Context(), "other")
	all := other.Arrived(1 << 30)
	defer all.Release()
	var lengths []int
	hold, err := new(memory.Reader).Read(t.Context(), t.Context(), "target", func(ctx context.Context) int {
		reply, _ := read(ctx) // an error leaves no body
		all.Release()
		lengths = append(lengths, len(reply.Body))
		return len(reply.Body)
	}, func() {})
	Must(t, err)
	hold.Release()
	if len(lengths) != 2 || lengths[0] != 0 || lengths[1] < LargeReply {
		t.Errorf("the reads got %v bytes; want none, and then all", lengths)
	}
}
