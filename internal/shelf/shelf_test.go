package shelf_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/shelf"
)

func TestABundleInUseHoldsItsRoomAndAnIdleOneDoesNot(t *testing.T) {
	files := bundle.Files{"list.rego": make([]byte, 2*memory.MiB)}
	cost := files.Cost()
	s := shelf.New(2*cost, func() string { return "active" })
	load := func(patience time.Duration, digest string) (*bundle.Bundle, error) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		b, err := s.Compile(ctx, cost, func() (*bundle.Bundle, error) { return &bundle.Bundle{Digest: digest, Files: files}, nil })
		if err == nil {
			s.Keep(b)
		}
		return b, err
	}
	_, activeErr := load(time.Minute, "active")
	inUse, err := load(time.Minute, "first")
	alsoInUse, alsoErr := load(time.Minute, "also")
	if err := errors.Join(activeErr, err, alsoErr); err != nil {
		t.Fatal(err)
	}
	if _, err := load(10*time.Millisecond, "second"); !errors.Is(err, memory.ErrFull) {
		t.Fatalf("got %v beside a bundle in use", err)
	}
	if s.Get("first") != inUse {
		t.Fatal("a bundle in use would be compiled twice")
	}
	runtime.KeepAlive(inUse)
	if _, err := load(time.Minute, "second"); err != nil {
		t.Fatal(err)
	}
	runtime.KeepAlive(alsoInUse)
	if s.Get("first") != nil || s.Get("second") == nil || s.Get("active") == nil {
		t.Fatal("the shelf kept the wrong bundles")
	}
}
