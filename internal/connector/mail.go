package connector

import (
	"errors"
	"net/mail"
	"regexp"
	"strings"
)

// OnlyNotifies says why an action cannot use a kind that has the trait Mail.
const OnlyNotifies = "which only sends the mail of notify; an action needs a target of another kind, such as a mail provider's HTTP API"

// Mail is the Request of a kind that has the trait Mail.
type Mail struct {
	// To are the addresses that the message shows, and Recipients those of them that this try is for.
	To, Recipients []string
	// Subject is one line.
	Subject, Text string
}

// Describe implements Request.
func (m *Mail) Describe() (operation, body string) {
	return "Mail to " + strings.Join(m.Recipients, ", "), m.Subject + "\n\n" + m.Text
}

const maxMailboxBytes = 254

// plainMailbox leaves out what only some servers take: quotes, routes, and letters outside ASCII.
var plainMailbox = regexp.MustCompile(`^[\w.#$&'*+/=?^{|}~-]+@[A-Za-z0-9.-]+$`)

// ErrMailbox is the error of ParseMailbox. It does not repeat the text, which may be personal.
var ErrMailbox = errors.New("expected one mail address in ASCII, such as finance@example.com")

// ParseMailbox reads exactly one address, which may come with a name.
func ParseMailbox(text string) (*mail.Address, error) {
	address, err := mail.ParseAddress(text)
	if err != nil || len(text) > 2*maxMailboxBytes || len(address.Address) > maxMailboxBytes || !plainMailbox.MatchString(address.Address) {
		return nil, ErrMailbox
	}
	return address, nil
}
