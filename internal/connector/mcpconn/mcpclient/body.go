package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/remit/remit/internal/memory"
)

const byteOrderMark = "\uFEFF"

// body reads the messages in an HTTP response, each within a limit and with room for it.
type body struct {
	ctx   context.Context
	from  *bufio.Reader
	room  memory.Gathering
	limit int
}

func newBody(ctx context.Context, from io.Reader, owner string, limit int) *body {
	return &body{ctx: ctx, from: bufio.NewReader(from), room: memory.Gathering{Owner: owner}, limit: limit}
}

// whole gives all of a JSON body, and then io.EOF.
func (b *body) whole() (text []byte, err error) {
	for err == nil {
		text, err = b.appendLine(text)
	}
	if len(text) > 0 && errors.Is(err, io.EOF) {
		return bytes.TrimPrefix(text, []byte(byteOrderMark)), nil
	}
	return nil, err
}

// event gives the data of the next server-sent event that is a message.
func (b *body) event() (data []byte, err error) {
	b.room.Release()
	isMessage := true
	for {
		start := len(data)
		data, err = b.appendLine(data)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		line := bytes.TrimPrefix(bytes.TrimRight(data[start:], "\r\n"), []byte(byteOrderMark))
		field, value, _ := bytes.Cut(line, []byte(":"))
		data = data[:start]
		switch string(field) {
		case "data":
			data = append(append(data, value...), '\n')
		case "event":
			name := string(bytes.TrimSpace(value))
			isMessage = name == "" || name == "message"
		}
		switch ended := len(line) == 0 || err != nil; {
		case ended && isMessage && len(data) > 0:
			return data, nil
		case err != nil:
			return nil, err
		case ended:
			data = data[:0]
			isMessage = true
		}
	}
}

// appendLine adds the next line, with its end, to text.
func (b *body) appendLine(text []byte) ([]byte, error) {
	const framing = 64 // an event's field name, which is no part of the message
	for {
		piece, err := b.from.ReadSlice('\n')
		size := len(text) + len(piece)
		if size > b.limit+framing {
			return nil, ErrTooLarge
		}
		if err := b.room.Grow(b.ctx, size); err != nil {
			return nil, err
		}
		text = append(text, piece...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return text, err
		}
	}
}
