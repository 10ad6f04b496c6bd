package ledger

import (
	"context"
	"errors"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/tests/pgtest"
)

func TestAnInspectionThatIsCutShortBlamesNoTable(t *testing.T) {
	l := open(t, pgtest.URL(t), newKeys())
	ctx, cancel := context.WithCancel(t.Context())
	err := l.Inspect(ctx, func(i *Inspection) error {
		cancel()
		return i.Meters(ctx, func(authority.Meter, authority.Bucket) {})
	})
	if Unreadable(err) || !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
