//go:build integration

package cli

import "testing"

func TestTheManualsCommandsWithOtherToolsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	followManual(t, true)
}
