// Package safely turns a panic into an error. A bug that one intent or one job meets must not end the
// replica, and then each of the others as it takes that work over.
package safely

import (
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Do gives what job returns, or its panic and stack as an error.
func Do(job func() error) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("panic: %v\n%s", bug, debug.Stack())
		}
	}()
	return job()
}

// Go is Do in one of a group's goroutines.
func Go(group *errgroup.Group, job func() error) {
	group.Go(func() error { return Do(job) })
}

// ForEach calls do with every item, so many at once, and gives the first error.
func ForEach[T any](items []T, atOnce int, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		Go(&group, func() error { return do(item) })
	}
	return group.Wait()
}
