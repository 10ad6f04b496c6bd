package cli

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/client"
)

const (
	exitOK = iota
	exitError
	exitUsage
	exitDenied
	exitWaiting
	exitUnknown
	exitDuplicate
	exitFailed
)

// Only a batch ends with these. 8 and 9 belong to `remit plan`.
const (
	exitPartial = 10
	exitUndone  = 11
)

const exitCodesHelp = `Exit codes:
  0  done                            4  waiting for approvers, a thaw or the target
  1  error                           5  unknown: it may have happened; repeat with the same key
  2  bad input; nothing was stored   6  duplicate of another intent
  3  denied or rejected              7  failed, expired or cancelled: it did not happen
  A batch adds 10 for partly done, and 11 for undone.`

// exit is an error that ends the command with a code. With a nil err, nothing more is printed.
type exit struct {
	code int
	err  error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }
func (e exit) Unwrap() error { return e.err }

// usagef is an error in what the user typed.
func usagef(format string, args ...any) error {
	return exit{code: exitUsage, err: fmt.Errorf(format, args...)}
}

// report prints a command's error and returns its exit code.
func report(stderr io.Writer, err error) int {
	if err == nil {
		return exitOK
	}
	if e, ok := errors.AsType[exit](err); !ok || e.err != nil {
		fmt.Fprintln(stderr, "remit:", plainLines(err.Error()))
	}
	return exitCode(err)
}

func exitCode(err error) int {
	if e, ok := errors.AsType[exit](err); ok {
		return e.code
	}
	switch code := status.Code(err); {
	case err == nil:
		return exitOK
	case errors.Is(err, client.ErrUnknown):
		return exitUnknown
	case errors.Is(err, client.ErrWaiting):
		return exitWaiting
	case errors.Is(err, client.ErrDuplicate):
		return exitDuplicate
	case errors.Is(err, client.ErrFailed):
		return exitFailed
	case errors.Is(err, client.ErrPartial):
		return exitPartial
	case errors.Is(err, client.ErrUndone):
		return exitUndone
	case errors.Is(err, client.ErrDenied), code == codes.PermissionDenied:
		return exitDenied
	case errors.Is(err, client.ErrParams), code == codes.InvalidArgument, code == codes.AlreadyExists:
		return exitUsage
	default:
		return exitError
	}
}
