//go:build slow

package faultrun_test

import "testing"

func TestFaultRun(t *testing.T) {
	faultRun(t, scenario{database: &pair{}, intents: 1500, kills: 12})
}
