package connector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Bounds say which secrets a team's targets may read, and which addresses they may dial. An empty list
// allows nothing, and so does a malformed pattern. The root's targets have nil, which allows everything.
type Bounds struct {
	Team               string
	Secrets, Addresses []string
}

// Bounded is a Kind that keeps within Bounds. A team can have no other kind of target.
//
// Secrets, [Use.URL] and [Use.HostPort] keep within them by themselves. The connector must pass whatever
// else it dials to [Bounds.Allow], and its Address must fail if any of that is out of bounds.
type Bounded interface {
	// CheckBounds reports what the keys show to be out of bounds without their secrets. b is not nil.
	CheckBounds(b *Bounds, at Place)
}

// ErrOutOfBounds marks what a team's target may not do. Nothing has been sent.
var ErrOutOfBounds = errors.New("outside the team's bounds")

// Refuse gives an ErrOutOfBounds. The format goes on from "team NAME".
func (b *Bounds) Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: team %s %s", ErrOutOfBounds, b.Team, fmt.Sprintf(format, args...))
}

// Check reports what a target's keys show to be out of bounds, without reading any secret. It leaves
// each ${...} to AllowsSecret. at is the place that Kind.Check gets.
func (b *Bounds) Check(kind Kind, at Place) {
	if b == nil || kind == nil {
		return
	}
	bounded, ok := kind.(Bounded)
	if !ok {
		at.Errorf("%v", b.refuseKind(kind))
		return
	}
	bounded.CheckBounds(b, at)
}

func (b *Bounds) refuseKind(kind Kind) error {
	return b.Refuse("may not have %s; declare it in the root's files", kind.Traits().Noun)
}

// Allow returns nil if the destination may be dialled.
func (b *Bounds) Allow(to Destination) error {
	if b == nil || b.matches(to, func(addressPattern) bool { return true }) {
		return nil
	}
	// A path may hold a credential, so the error says only that it is the cause.
	what := to.origin()
	if slices.ContainsFunc(b.patterns(), func(p addressPattern) bool { return p.matchesOrigin(to) }) {
		what = "this path at " + what
		if to.Scheme == postgres {
			what = "this database as this role at " + to.origin()
		}
	}
	return b.Refuse("may not dial %s; the root's teams.%s.addresses lists what it may", what, b.Team)
}

// NamesRole reports whether a pattern allows the destination for its very role.
func (b *Bounds) NamesRole(to Destination) bool {
	return b != nil && b.matches(to, func(p addressPattern) bool { return p.role != "" })
}

func (b *Bounds) matches(to Destination, counts func(addressPattern) bool) bool {
	return slices.ContainsFunc(b.patterns(), func(p addressPattern) bool { return counts(p) && p.matches(to) })
}

func (b *Bounds) patterns() []addressPattern {
	var patterns []addressPattern
	for _, text := range b.Addresses {
		if p, err := parseAddressPattern(text); err == nil {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// routingHeaders make a gateway serve another host or path than the one in the URL.
var routingHeaders = []string{
	"host", "forwarded", "x-host", "x-forwarded-host", "x-forwarded-server", "x-forwarded-prefix", "x-forwarded-uri",
	"x-http-host-override", "x-original-host", "x-original-uri", "x-original-url", "x-rewrite-url",
}

// AllowHeader returns nil if a request may have a header of this name.
func (b *Bounds) AllowHeader(name string) error {
	// Some servers read an _ as a -.
	if b != nil && slices.Contains(routingHeaders, strings.ReplaceAll(strings.ToLower(name), "_", "-")) {
		return b.Refuse("may not set the header %s, which can lead to another system at the same address", name)
	}
	return nil
}

// AllowRequest returns nil if an HTTP request may leave.
func (b *Bounds) AllowRequest(to *url.URL, header http.Header) error {
	if b == nil {
		return nil
	}
	for name := range header {
		if err := b.AllowHeader(name); err != nil {
			return err
		}
	}
	return b.Allow(URLDestination(to))
}

// unknown stands for a substitution in an address that is checked without secrets.
const unknown = "x0substituted0x"

// WrittenURL parses a URL as a bundle gives it, with a mark in place of each substitution.
func WrittenURL(text string) (parsed *url.URL, ok bool) {
	parsed, err := url.Parse(strings.TrimSpace(Substitution.ReplaceAllString(text, unknown)))
	return parsed, err == nil && parsed.Scheme != ""
}

// IsWritten reports whether a part of a WrittenURL holds no substitution.
func IsWritten(part string) bool { return !strings.Contains(part, unknown) }

// CheckDestination reports a destination from a WrittenURL that no substitution could bring within the bounds.
func (b *Bounds) CheckDestination(at Place, to Destination) {
	if !IsWritten(to.Scheme + " " + to.Host + " " + to.Port) {
		return
	}
	to.unexpanded = true
	if err := b.Allow(to); err != nil {
		at.Errorf("%v", err)
	}
}

// CheckURL is CheckDestination for an HTTP URL as a bundle gives it. Kind.Check reports a malformed one.
func (b *Bounds) CheckURL(at Place, text string) {
	if parsed, ok := WrittenURL(text); ok {
		b.CheckDestination(at, URLDestination(parsed))
	}
}

// CheckHostPort is CheckDestination for a host:port as a bundle gives it.
func (b *Bounds) CheckHostPort(at Place, scheme, text string) {
	if text != "" && !Substitution.MatchString(text) {
		b.CheckDestination(at, hostPortDestination(scheme, text))
	}
}

// CheckHeaders reports each header under a key that AllowHeader refuses.
func (b *Bounds) CheckHeaders(at Place, key string) {
	for _, header := range at.Entries(key) {
		if err := b.AllowHeader(header.Name); err != nil {
			header.Errorf("%v", err)
		}
	}
}

// refusing is the connector of a target that may not be used at all.
type refusing struct{ err error }

func (r refusing) Address() (string, error)                               { return "", r.err }
func (r refusing) Send(context.Context, Envelope, Request) Reply          { return NotSent(r.err) }
func (r refusing) Read(context.Context, Envelope, Request) (Reply, error) { return Reply{}, r.err }
func (r refusing) Fence(context.Context, Envelope, Request) error         { return r.err }
func (refusing) Close()                                                   {}
