package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/memory"
)

const (
	// Of a line that is too long, edgeBytes at each end are searched for an id, and tailBytes for a message.
	edgeBytes = 256
	tailBytes = 32 << 10
	// stallLimit is how long an unfinished line may hold room while nothing more comes.
	stallLimit = 30 * time.Second
)

// line is one line of a process's output, from its first brace on.
type line struct {
	text []byte
	// head is set if the line was too long to keep. text is then only its end.
	head []byte
	room *memory.Gathering
}

// lines reads a process's output.
type lines struct {
	pipe  *os.File
	from  *bufio.Reader
	owner string
	// waiting says that it is Remit, and not the process, that holds the output up.
	waiting atomic.Bool
}

func newLines(pipe *os.File, owner string) *lines {
	return &lines{pipe: pipe, from: bufio.NewReaderSize(pipe, 64<<10), owner: owner}
}

// next gives the next line that could hold a message. The caller must release its room.
func (r *lines) next(ctx context.Context) (line, error) {
	l := line{room: &memory.Gathering{Owner: r.owner}}
	for {
		var deadline time.Time
		if l.room.Holds() {
			deadline = time.Now().Add(stallLimit)
		}
		_ = r.pipe.SetReadDeadline(deadline) // a closed pipe fails the read too
		piece, err := r.from.ReadSlice('\n')
		r.add(ctx, &l, piece)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, os.ErrDeadlineExceeded):
			l.shed()
		case len(l.text) > 0 && (err != nil || !l.goesOn()):
			return l, nil //nolint:nilerr // a last line needs no newline, and the next read meets the error again
		case err != nil:
			l.room.Release()
			return line{}, err
		}
	}
}

func (r *lines) add(ctx context.Context, l *line, piece []byte) {
	if len(l.text) == 0 {
		start := bytes.IndexByte(piece, '{')
		if start < 0 {
			return
		}
		piece = piece[start:]
	}
	l.text = append(l.text, piece...)
	r.waiting.Store(true)
	defer r.waiting.Store(false)
	if l.head != nil || len(l.text) > MaxReplyBytes+len("\r\n") || l.room.Grow(ctx, len(l.text)) != nil {
		l.shed()
	}
}

// shed keeps only the line's two ends.
func (l *line) shed() {
	if l.head == nil {
		l.head = slices.Clone(l.text[:min(len(l.text), edgeBytes)])
	}
	l.text = slices.Clone(l.text[max(0, len(l.text)-tailBytes):])
	l.room.Release()
}

// ends gives the two ends of a line that was shed.
func (l *line) ends() []byte { return slices.Concat(l.head, l.text[max(0, len(l.text)-edgeBytes):]) }

// goesOn reports whether the text so far is the start of an indented object. MCP forbids a message of
// several lines, but some servers write them.
func (l *line) goesOn() bool {
	if !bytes.HasPrefix(l.text, []byte("{\n")) && !bytes.HasPrefix(l.text, []byte("{\r\n")) {
		return false
	}
	start := bytes.LastIndexByte(l.text[:len(l.text)-1], '\n') + 1
	last := l.text[start:]
	inner := bytes.TrimLeft(last, " \t")
	return start == 0 || (len(inner) < len(last) && !bytes.HasPrefix(inner, []byte(`{"`)))
}
