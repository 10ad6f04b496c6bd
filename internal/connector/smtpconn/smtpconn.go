package smtpconn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/textproto"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/plaintext"
)

const (
	maxSaidRunes = 300

	codeClosing     = 421
	codeTooMany     = 432 // Exchange's answer to too many connections
	codePermanent   = 500
	codeSignInFirst = 530
)

type smtpConnector struct {
	target  connector.Target
	config  *Target
	secrets connector.Secrets
}

func (c *smtpConnector) Address() (string, error) {
	r, err := c.route()
	return r.address, err
}

func (c *smtpConnector) route() (route, error) {
	address, err := c.secrets.Use().HostPort(scheme, c.config.Address)
	if err != nil {
		return route{}, err
	}
	r, err := c.config.route(address)
	if err != nil {
		return route{}, fmt.Errorf("address: %w", err)
	}
	return r, nil
}

// Send makes the Message-ID from env.IntentID, so that it is the same on every try.
func (c *smtpConnector) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	m, ok := req.(*connector.Mail)
	if !ok {
		return connector.NotSent(connector.ErrBadRequest)
	}
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	use := c.secrets.Use()
	l, err := c.compose(use, env.IntentID, m)
	if err != nil {
		return connector.NotSent(use.Error(err))
	}
	client, hangUp, err := c.open(ctx, use, l.domain)
	if err != nil {
		return connector.Reply{Reply: failure(use, "connecting", err)}
	}
	defer hangUp()
	reply := transfer(client, use, l)
	_ = client.Quit() // the mail's fate is known already
	return reply
}

// letter is a mail as it goes to the server.
type letter struct {
	from, domain string
	recipients   []string
	content      bytes.Buffer
}

func (c *smtpConnector) compose(use *connector.Use, id string, m *connector.Mail) (*letter, error) {
	text, err := use.Public(c.config.From)
	if err != nil {
		return nil, fmt.Errorf("from: %w", err)
	}
	from, err := connector.ParseMailbox(text)
	if err != nil {
		return nil, fmt.Errorf("from: %w", err)
	}
	l := &letter{from: from.Address, recipients: m.Recipients}
	_, l.domain, _ = strings.Cut(from.Address, "@")

	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(from)
	if err := message.To(m.To...); err != nil {
		return nil, fmt.Errorf("%w: %w", connector.ErrBadRequest, err)
	}
	message.Subject(m.Subject)
	message.SetMessageIDWithValue(id + "@" + l.domain)
	// These keep notices of absence from coming back.
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetGenHeader("X-Auto-Response-Suppress", "All")
	message.SetBodyString(mail.TypeTextPlain, m.Text)
	_, err = message.WriteTo(&l.content)
	return l, err
}

// transfer sends the mail to those recipients that the server takes. The library's own Send would
// give up on all of them when one is refused.
func transfer(client *smtp.Client, use *connector.Use, l *letter) connector.Reply {
	if err := client.Mail("<" + l.from + ">"); err != nil {
		return connector.Reply{Reply: failure(use, "naming the sender", err)}
	}
	reply := connector.Reply{Recipients: map[string]intent.Reply{}}
	for _, recipient := range l.recipients {
		if err := client.Rcpt("<" + recipient + ">"); err != nil {
			reply.Reply = refusal(use, "naming a recipient", err)
			reply.Recipients[recipient] = reply.Reply
		}
	}
	if len(reply.Recipients) == len(l.recipients) {
		return reply
	}
	reply.Reply = intent.Reply{Outcome: intent.OutcomeSucceeded}
	if err := writeContent(client, l); err != nil {
		reply.Reply = refusal(use, "sending the message", err)
		if reply.Status == 0 {
			reply.Outcome = intent.OutcomeUnknown
		}
	}
	return reply
}

func writeContent(client *smtp.Client, l *letter) error {
	w, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := l.content.WriteTo(w); err != nil {
		return err
	}
	return w.Close()
}

// failure is the reply for a step that can go better another time.
func failure(use *connector.Use, step string, err error) intent.Reply {
	said := plaintext.Printable(use.Redact(err.Error()), maxSaidRunes)
	answer, ok := errors.AsType[*textproto.Error](err)
	if !ok {
		return intent.Reply{Outcome: intent.OutcomeRetry, Message: step + ": " + said}
	}
	return intent.Reply{
		Outcome: intent.OutcomeRetry,
		Status:  answer.Code,
		Busy:    answer.Code == codeClosing || answer.Code == codeTooMany,
		Message: fmt.Sprintf("%s: the mail server answered %d", step, answer.Code),
		Said:    said,
	}
}

// refusal is failure for a step at which a permanent code is about the mail itself.
func refusal(use *connector.Use, step string, err error) intent.Reply {
	reply := failure(use, step, err)
	if reply.Status >= codePermanent && reply.Status != codeSignInFirst {
		reply.Outcome = intent.OutcomeRefused
	}
	return reply
}

func (*smtpConnector) Read(context.Context, connector.Envelope, connector.Request) (connector.Reply, error) {
	return connector.Reply{}, connector.ErrBadRequest
}

func (*smtpConnector) Fence(context.Context, connector.Envelope, connector.Request) error {
	return connector.ErrBadRequest
}

func (*smtpConnector) Close() {}
