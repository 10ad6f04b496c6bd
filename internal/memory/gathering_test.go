package memory

import (
	"context"
	"errors"
	"testing"
)

func TestMessagesTakeWhatHasArrivedAndOneCanAlwaysFinish(t *testing.T) {
	noWait, cancel := context.WithCancel(t.Context())
	cancel()
	messages := make([]Gathering, 16)
	for i := range messages {
		messages[i].Owner = "target"
		defer messages[i].Release()
		if err := messages[i].Grow(noWait, MiB); err != nil {
			t.Fatalf("message %d: %v", i, err)
		}
	}
	if err := messages[0].Grow(noWait, 16*MiB); err != nil {
		t.Errorf("the first past the share: %v", err)
	}
	if err := messages[1].Grow(noWait, 16*MiB); !errors.Is(err, ErrFull) {
		t.Errorf("the second past the share: %v", err)
	}
	messages[0].Release()
	if err := messages[1].Grow(noWait, 16*MiB); err != nil {
		t.Errorf("the second, after the first: %v", err)
	}
}
