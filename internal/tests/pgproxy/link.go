package pgproxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync/atomic"
)

const bufferSize = 64 << 10

// link is one connection. It reads just enough of the client's messages to know a COMMIT.
type link struct {
	client, server net.Conn
	decide         func(statements []string) Fate

	prepared   map[string]string
	statements []string
	// fate is that of the latest COMMIT.
	fate   atomic.Pointer[Fate]
	silent atomic.Bool
}

func (l *link) cut() {
	l.client.Close()
	l.server.Close()
}

// ask carries the client's messages to the server.
func (l *link) ask() {
	from := bufio.NewReaderSize(l.client, bufferSize)
	to := bufio.NewWriterSize(l.server, bufferSize)
	// Only the startup message has no type byte before its length.
	for typeBytes := 0; ; typeBytes = 1 {
		head, err := from.Peek(typeBytes + 4)
		if err != nil {
			return
		}
		message := make([]byte, typeBytes+int(binary.BigEndian.Uint32(head[typeBytes:])))
		if _, err := io.ReadFull(from, message); err != nil {
			return
		}
		if l.silent.Load() {
			continue
		}
		if typeBytes == 1 && l.commits(message[0], message[5:]) && !l.admit(to) {
			return
		}
		if _, err := to.Write(message); err != nil || (from.Buffered() == 0 && to.Flush() != nil) {
			return
		}
	}
}

// commits follows the transaction, and reports whether this message would commit it.
func (l *link) commits(kind byte, body []byte) bool {
	first, rest, _ := bytes.Cut(body, []byte{0})
	second, _, _ := bytes.Cut(rest, []byte{0})
	var sql string
	switch kind {
	case 'P': // Parse: a statement's name, and its text
		l.prepared[string(first)] = string(second)
		return false
	case 'B': // Bind: a portal, and a statement's name
		sql = l.prepared[string(second)]
	case 'Q':
		sql = string(first)
	default:
		return false
	}
	begins := len(sql) >= 5 && strings.EqualFold(sql[:5], "begin")
	if begins {
		l.statements = nil
	}
	if begins || l.statements != nil {
		l.statements = append(l.statements, sql)
	}
	return strings.EqualFold(sql, "commit")
}

// admit reports whether the COMMIT goes on to the server.
func (l *link) admit(to *bufio.Writer) bool {
	fate := l.decide(l.statements)
	l.statements = nil
	l.fate.Store(&fate)
	if fate.Hold != nil && to.Flush() == nil {
		<-fate.Hold
	}
	return !fate.Lose
}

// answer carries the server's bytes to the client.
func (l *link) answer() {
	defer func() {
		if !l.silent.Load() {
			l.cut()
		}
	}()
	buffer := make([]byte, bufferSize)
	for {
		n, err := l.server.Read(buffer)
		if err != nil || l.silent.Load() {
			return
		}
		if fate := l.fate.Load(); fate != nil && bytes.Contains(buffer[:n], []byte("COMMIT\x00")) {
			if fate.LoseAck {
				return
			}
			if fate.HoldAck != nil {
				<-fate.HoldAck
			}
		}
		if _, err := l.client.Write(buffer[:n]); err != nil {
			return
		}
	}
}
