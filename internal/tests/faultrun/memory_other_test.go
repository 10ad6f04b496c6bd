//go:build !linux && (integration || slow)

package faultrun_test

import "syscall"

// Only on Linux does the run cap and measure the replicas' memory.

func diesWithTest() *syscall.SysProcAttr { return nil }

func capMemory(int, uint64) error { return nil }

func peakMemory(int) int { return 0 }
