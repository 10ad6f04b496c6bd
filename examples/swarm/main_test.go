package main

import (
	"testing"

	"github.com/remit/remit/internal/demo"
)

func TestScript(t *testing.T) {
	if err := demo.Play(t.Context(), files, t.Output(), script); err != nil {
		t.Fatal(err)
	}
}
