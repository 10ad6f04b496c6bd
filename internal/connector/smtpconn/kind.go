// Package smtpconn sends the mail of notify to a mail server. Each mail has a connection of its own.
//
// A reply is OutcomeRefused only if the server has turned this mail down for good. One that refuses
// Remit itself, as for a wrong password, is OutcomeRetry with the server's code as its Status, since
// the same mail can go once an operator has mended that.
package smtpconn

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/suggest"
)

// Target is the kind of target that is a mail server.
type Target struct {
	Address  string `yaml:"address,required"`
	From     string `yaml:"from,required"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
	// Encryption is one of encryptions, in either case. If it is empty, the address decides.
	Encryption string        `yaml:"encryption"`
	TLS        connector.TLS `yaml:"tls"`
}

const (
	startTLS     = "starttls"
	implicitTLS  = "tls"
	noEncryption = "none"

	implicitTLSPort = "465"
)

var encryptions = []string{startTLS, implicitTLS, noEncryption}

// Traits implements connector.Kind.
func (*Target) Traits() connector.Traits {
	return connector.Traits{BundleKey: "smtp", PinnedKey: "smtp", Noun: "an SMTP target", Mail: true}
}

type keys struct{}

func (*keys) Compile(c connector.Compiler) connector.Template {
	c.Errorf("", "this is for an SMTP target, %s", connector.OnlyNotifies)
	return nil
}

// NewKeys implements connector.Kind.
func (*Target) NewKeys() connector.Keys { return new(keys) }

// NewRequest implements connector.Kind.
func (*Target) NewRequest() connector.Request { return new(connector.Mail) }

// Connect implements connector.Kind.
func (t *Target) Connect(target connector.Target, secrets connector.Secrets) connector.Connector {
	return &smtpConnector{target: target, config: t, secrets: secrets}
}

// Review has nothing to refuse, since no action has this kind of target.
func (*Target) Review(connector.Report, connector.Promises) {}

// Check implements connector.Kind. A value with a substitution is checked on the server, at each use.
func (t *Target) Check(at connector.Place) {
	written := func(text string) bool { return text != "" && !connector.Substitution.MatchString(text) }
	if written(t.Address) {
		if _, err := t.route(t.Address); err != nil {
			at.At("address").Errorf("%v", err)
		}
	}
	if written(t.From) {
		if _, err := connector.ParseMailbox(t.From); err != nil {
			at.At("from").Errorf("%v", err)
		}
	}
	if (t.Username == "") != (t.Password == "") && !at.At("username").Unreadable() && !at.At("password").Unreadable() {
		at.Errorf("username and password come together")
	}
	encryption := strings.ToLower(t.Encryption)
	if encryption != "" && !slices.Contains(encryptions, encryption) {
		at.At("encryption").Errorf("unknown encryption %q%s", t.Encryption, suggest.Hint(encryption, encryptions))
	}
	if encryption == noEncryption && t.TLS != (connector.TLS{}) {
		at.At("tls").Errorf("tls has no effect with encryption: none; remove one of the two")
	}
	t.TLS.Check(at.At("tls"))
}

// scheme is what a team's patterns call this kind.
const scheme = "smtp"

// CheckBounds implements connector.Bounded.
func (t *Target) CheckBounds(b *connector.Bounds, at connector.Place) {
	b.CheckHostPort(at.At("address"), scheme, t.Address)
}

// route is how a server is reached.
type route struct {
	address, host, encryption string
}

var (
	errAddress = errors.New("expected host:port, such as smtp.example.com:587")
	errClear   = errors.New("the password would cross the network in the clear; remove encryption: none, or the username and password")
)

// route settles the encryption for an expanded address. It never depends on what the server offers,
// since whoever is on the way could change that.
func (t *Target) route(address string) (route, error) {
	host, port, _ := net.SplitHostPort(address)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.ContainsAny(host, "/@?# ") {
		return route{}, errAddress
	}
	loopback := strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
	usual := startTLS
	if port == implicitTLSPort {
		usual = implicitTLS
	} else if loopback && t.TLS == (connector.TLS{}) {
		usual = noEncryption
	}
	r := route{address: address, host: host, encryption: cmp.Or(strings.ToLower(t.Encryption), usual)}
	if r.encryption == noEncryption && t.Password != "" && !loopback {
		return route{}, errClear
	}
	return r, nil
}
