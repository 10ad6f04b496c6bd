package intent_test

import (
	"testing"

	"github.com/remit/remit/internal/intent"
)

// A member asks its batch for its turn, and reads that batch again for a prerequisite. A stop may come between.
func TestARowThatMovedBetweenTwoReadsIsReliedOnAsFirstRead(t *testing.T) {
	var r intent.Reliance
	r.OnVersion("batch", 4)
	r.OnVersion("batch", 5)
	r.OnHolder("key", "")
	r.OnHolder("key", "refund")
	if r.Versions["batch"] != 4 || r.Holders["key"] != "" {
		t.Errorf("got %+v", r)
	}
}
