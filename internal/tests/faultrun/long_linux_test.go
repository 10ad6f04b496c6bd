//go:build slow

package faultrun_test

import "testing"

func TestLongFaultRunOnPatroni(t *testing.T) {
	faultRun(t, scenario{
		database: &threeNodes{faults: []nodeFault{
			leaderKilled, cutUntilTimeout, leaderTerminated, cutAndCancel, standbyKilled, cutAndRestart, cutAndTerminate,
		}},
		intents: 5000, kills: 12, bankRate: 100, bulky: true,
	})
}
