package mcp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/remit/remit/internal/topology/run"
)

// ticket names one go at a task. It is one string so that a model cannot leave out the lease or the turn,
// on which a safe repeat depends. It is no secret and gives no right: the run checks all that it says.
type ticket struct {
	task, basis, turn string
	// lease is empty if the task was gathered and not claimed.
	lease string
}

const ticketSeparator = "~"

// String ends in a checksum, because a turn that was copied wrongly would pass for another try.
func (t ticket) String() string {
	text := strings.Join([]string{t.task, t.basis, t.turn, t.lease}, ticketSeparator)
	return fmt.Sprintf("%s%s%08x", text, ticketSeparator, crc32.ChecksumIEEE([]byte(text)))
}

var errBadTicket = errors.New("give the ticket exactly as it came when you claimed or gathered the task")

func parseTicket(text string) (ticket, error) {
	const fieldCount = 5
	fields := strings.SplitN(text, ticketSeparator, fieldCount)
	if len(fields) != fieldCount {
		return ticket{}, errBadTicket
	}
	t := ticket{task: fields[0], basis: fields[1], turn: fields[2], lease: fields[3]}
	if t.String() != text {
		return ticket{}, errBadTicket
	}
	return t, nil
}

func (t ticket) run() string { return run.ID(t.basis) }

// key leaves out what is sent, so that a failure which the model words anew cannot use up a second try.
// Revisions have a key of their own, since a task that has its result may still ask for them.
func (t ticket) key(revises bool) string {
	sum := sha256.Sum256(fmt.Appendln(nil, t.task, t.basis, t.turn, revises))
	return fmt.Sprintf("mcp/%x", sum[:16])
}
