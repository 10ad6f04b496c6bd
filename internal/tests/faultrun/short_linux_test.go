//go:build integration

package faultrun_test

import "testing"

func TestFaultRunOnPatroni(t *testing.T) {
	faultRun(t, scenario{
		database: &threeNodes{faults: []nodeFault{leaderTerminated, cutAndCancel}},
		intents:  600, kills: 2, bankRate: 40, bulky: true,
	})
}
