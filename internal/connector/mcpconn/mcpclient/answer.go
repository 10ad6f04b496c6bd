package mcpclient

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Why a request got no response, or was not sent.
var (
	ErrTooLarge = errors.New("the reply is too large")
	// ErrEnded says that the session is over. With Answer.Written, the request may have been run before that.
	ErrEnded = errors.New("the server's process or session has ended")
	// ErrNotAnswering says that a process is being given time to show that it does not hang.
	ErrNotAnswering = errors.New("the command has stopped answering, and is replaced unless it answers soon")

	errNoResponse = errors.New("the stream ended, or held what is not MCP")
)

// Answer is what became of one request.
type Answer struct {
	// Written says that some of the request may have reached the server.
	Written bool
	// Result or Error is set if a response came. Otherwise Err or Status says why none did.
	Result Raw
	Error  *Error
	Err    error
	// Size is the length of the response, if it was read.
	Size int

	// Status is the HTTP status, if one came. Text is the start of the body of a status that is no success.
	Status     int
	Text       []byte
	RetryAfter time.Duration
	// Forgotten says that the server no longer knows the session, and so did not run the request.
	Forgotten bool
}

// Describe says why there is no result, without the server's words.
func (a Answer) Describe() string {
	switch {
	case a.Status >= http.StatusMultipleChoices:
		return strings.TrimSpace(fmt.Sprintf("the target answered %d %s", a.Status, http.StatusText(a.Status)))
	case a.Error != nil:
		return fmt.Sprintf("the server answered with error %d", a.Error.Code)
	case a.Err != nil:
		return a.Err.Error()
	}
	return "the answer is not what MCP prescribes"
}

// Failure is the error of a handshake or of a list.
type Failure struct {
	Method string
	Answer Answer
}

func (f *Failure) Error() string { return f.Method + ": " + f.Answer.Describe() }
func (f *Failure) Unwrap() error { return f.Answer.Err }
